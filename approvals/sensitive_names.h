#pragma once

#include <map>
#include <string>
#include <vector>

#include "rules/file_rules.h"

namespace escrow::approvals {

// Tracks which paths lead to a sensitive file, across renames and links. It stores only the names that the
// patterns would miss. A name stays sensitive for good, since a rewind, or a rename that fails
// after it is logged, leaves the file under an older one.
class SensitiveNames {
 public:
  // What `files` masks is sensitive. It must outlive this.
  explicit SensitiveNames(const rules::FileRules& files);

  bool contains(const AbsolutePath& file) const;

  // Notes that what is at `from` can be reached at `to`. Where it may be a directory, so can all beneath it.
  void follow(const AbsolutePath& from, const AbsolutePath& to, bool may_be_directory);

  // Once its memory limit is reached, `follow` does nothing.
  bool is_full() const;

  // How many names are kept.
  size_t size() const { return former_.size(); }

 private:
  // The leading part of a pattern. In a directory that it matches, the rest of the pattern applies.
  struct Prefix {
    AbsolutePath base;
    rules::IgnorePattern pattern;
  };

  std::vector<AbsolutePath> names_of(const AbsolutePath& path) const;
  bool adds_to(const AbsolutePath& former, const AbsolutePath& present, bool may_be_directory) const;
  std::vector<bool> prefixes_matching(const AbsolutePath& directory) const;

  const rules::FileRules& files_;
  std::vector<Prefix> prefixes_;
  std::map<std::string, std::vector<AbsolutePath>, std::less<>> former_;  // the names that each path has had
  size_t bytes_ = 0;
};

}  // namespace escrow::approvals
