#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "fs/overlay/records.h"

namespace escrow::fs {

// A commit puts a staged file on the host, where it has another inode number and other times. While the mount
// lasts, the command goes on seeing those that it knew. Not safe for several threads.
class Aliases {
 public:
  // An inode number to show in place of the real one, and times to show until the real ones change.
  struct Alias {
    NodeId staged = kNoNode;  // none for a file of the host's
    Stat real;
    Stat shown;
  };

  // The attributes to show for a node that really has `stat`.
  Stat shown(NodeId node, Stat stat) const;

  // Takes new aliases. Those of staged nodes replace all earlier ones of staged nodes.
  void update(const std::vector<Alias>& aliases);

 private:
  std::unordered_map<NodeId, Alias> of_staged_;
  std::map<FileId, Alias> of_host_;  // by the real inode, since the kernel may forget the node
  std::set<FileId> borrowed_;        // the numbers that aliases show, which the host may give out again
};

}  // namespace escrow::fs
