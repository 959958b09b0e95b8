#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fs/changes/difference.h"

namespace escrow::fs {

struct GitCommit {
  std::string id;
  std::string message;
};

// The commits of one repository, the host's and the staged ones together. Reads objects and nothing else.
class GitHistory {
 public:
  GitHistory(const Snapshot& snapshot, const Differences& differences, const AbsolutePath& repository);
  GitHistory(const GitHistory&) = delete;
  GitHistory& operator=(const GitHistory&) = delete;
  ~GitHistory();

  // How many commits `tip` has that none of `known` has. All are object names in hexadecimal.
  // Nothing if `tip` cannot be read, as in a repository with SHA-256 names.
  std::optional<uint64_t> count(const std::string& tip, const std::vector<std::string>& known) const;

  bool has(const std::string& object) const;

  // An object that those commits need and that is nowhere. Costs by what they change.
  // Nothing in a shallow or partial clone, which lacks objects by design.
  std::optional<std::string> find_missing(const std::string& tip,
                                          const std::vector<std::string>& known) const;

  // A file that a commit writes, with its bytes in the commit's first parent and in the commit.
  using Visit = std::function<void(const GitCommit&, std::string_view path, std::string_view before,
                                   std::string_view after)>;

  struct Reading {
    std::vector<GitCommit> commits;
    bool whole = true;  // false if a commit, or something that it writes, could not be read
  };

  // The newest `most` of those commits, newest first.
  Reading read(const std::string& tip, const std::vector<std::string>& known, size_t most,
               const Visit& visit) const;

 private:
  struct Objects;
  std::unique_ptr<Objects> objects_;
};

}  // namespace escrow::fs
