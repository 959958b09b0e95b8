#pragma once

#include <sys/types.h>

#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/path.h"
#include "fs/overlay/stat.h"

namespace escrow::fs {

// Which versions of the host's files this run has read. An agent reads a file, thinks, and writes it back
// whole: an edit of the person's in between is in no base, and only this can tell that it would be lost.
class Reads {
 public:
  void note(const AbsolutePath& path, const Stat& version, pid_t reader);

  // Notes a version that a commit or an undo has made of what the command knows, under any name.
  void note_own(const AbsolutePath& path, const Stat& version);
  void forget(const AbsolutePath& path);

  // Whether the run has read another version of `path`, and `writer` has not read this one.
  bool missed(const AbsolutePath& path, const Stat& version, pid_t writer) const;

 private:
  struct Newer {
    uint64_t version = 0;
    std::vector<pid_t> readers;
  };

  // Both by a hash of the path.
  std::unordered_map<size_t, uint64_t> first_;
  std::unordered_map<size_t, Newer> newer_;

  std::unordered_set<uint64_t> own_;
};

}  // namespace escrow::fs
