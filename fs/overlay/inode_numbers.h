#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

#include "fs/overlay/tree.h"

namespace escrow::fs {

// The inode numbers that the command sees. A node never changes its number, and no two files have the same:
// `diff`, `cp` and compilers would take them for one file, and `find` two directories for a loop. The host's
// number alone will not do. A staged file keeps it while the person renames the original, or while the disk
// gives it to a new file. Not safe for several threads.
class InodeNumbers {
 public:
  // Gives the node its number, the first time.
  uint64_t of(const Tree& tree, Node& node);

  // For a node that a commit has made stand for another file of the host's. That file keeps the node's
  // number, even if the kernel forgets the node.
  void keep(const Node& node);

 private:
  struct Kept {
    Time born;
    uint64_t number = 0;
  };

  // The number that a file gets unless a node has it.
  uint64_t preferred(const Stat& stat);

  std::map<uint64_t, uint64_t> devices_;          // the host's, numbered as they are met
  std::unordered_map<uint64_t, NodeId> holders_;  // some of which have been freed since
  std::map<FileId, Kept> kept_;
  std::unordered_map<uint64_t, FileId> keepers_;  // the reverse of `kept_`
};

}  // namespace escrow::fs
