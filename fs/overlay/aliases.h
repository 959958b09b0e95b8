#pragma once

#include <map>
#include <set>

#include "fs/overlay/stat.h"

namespace escrow::fs {

// A commit puts a staged file on the host, where it has another inode number and other times. While the mount
// lasts, the command goes on seeing those that it knew. Not safe for several threads.
class Aliases {
 public:
  // The attributes to show for a file that really has `stat`.
  Stat shown(Stat stat) const;

  // The file that had `before` now has `after`. Its times are kept only with `same_bytes`, and until they
  // change again.
  void carry_over(const Stat& before, const Stat& after, bool same_bytes);

 private:
  struct Alias {
    Stat real;
    Stat shown;
  };

  std::map<FileId, Alias> aliases_;  // by the real inode
  std::set<FileId> borrowed_;        // the numbers that aliases show, which the host may give out again
};

}  // namespace escrow::fs
