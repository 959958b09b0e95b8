#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/generated_file.h"
#include "fs/overlay/host.h"
#include "fs/overlay/mask.h"
#include "fs/overlay/stat.h"
#include "rules/file_rules.h"

namespace escrow::fs {

// The layer beneath the staged changes: the host's files as the rules show them, the made-up directories
// that lead to them, and generated files. Paths are the host's. Not safe for several threads.
class Lower {
 public:
  struct Found {
    std::optional<Stat> stat;
    rules::FileClass kind = rules::FileClass::hide;
    bool withheld = false;  // the host has an entry here, and the rules keep it out
  };

  Lower(rules::FileRules rules, std::vector<GeneratedFile> generated, std::shared_ptr<const Mask> mask = {});

  const rules::FileRules& rules() const { return rules_; }
  rules::FileClass class_of(const AbsolutePath& path, bool is_directory) const {
    return rules_.classify(path, is_directory).kind;
  }

  // `parent`, if it is given, is the host's directory at the parent of `path`, and saves the walk to it.
  Found find(const AbsolutePath& path, int parent = -1) const;
  std::optional<Stat> stat(const AbsolutePath& path) const { return find(path).stat; }

  // For reading. An empty `Fd` if no regular file shows there. The bytes are the host's own: what may reach
  // the command passes through `masked`.
  host::Opened open_and_stat(const AbsolutePath& path) const;
  Fd open(const AbsolutePath& path) const { return open_and_stat(path).file; }

  // If the rules mask `path`, a masked copy of `file`, which is the host's file there; else an empty `Fd`.
  // Throws EACCES for a file that is too large or not text, where no credential could be told apart.
  Fd masked(const AbsolutePath& path, int file) const;

  // The host's regular file as the command would see it, whatever its class. An empty `Fd` if it cannot be
  // read, or should be masked and cannot.
  Fd open_shown(const AbsolutePath& path) const;

  // `text`, which is to replace the host's file at the masked `path`, with that file's credentials back.
  std::string unmasked(const AbsolutePath& path, std::string_view text) const;

  // Every name that `find` may show in a directory, and perhaps others, some twice.
  std::vector<std::string> candidates(const AbsolutePath& directory) const;

  // Whether `stat` is that of a made-up directory or a generated file, which never change.
  static bool is_made_up(const Stat& stat) { return stat.device == kMadeUpDevice; }

 private:
  static constexpr uint64_t kMadeUpDevice = 1;

  struct Generated {
    std::function<std::string()> contents;
    Fd file;
  };

  Stat made_up(const AbsolutePath& path, mode_t mode, uint64_t size) const;
  static int file_of(Generated& generated);

  rules::FileRules rules_;
  std::shared_ptr<const Mask> mask_;
  mutable std::map<AbsolutePath, Generated> generated_;  // each is made at its first use
  Time started_ = Time::now();
};

}  // namespace escrow::fs
