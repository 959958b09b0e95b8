#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fs/overlay/lower.h"
#include "fs/overlay/store.h"
#include "fs/overlay/tree.h"

namespace escrow::fs {

// Reads a tree of staged changes and the layer beneath it as one filesystem. It stages nothing, but keeps
// the tree's cache of host entries in step with the host.
class Resolver {
 public:
  struct Child {
    Node* node = nullptr;
    bool withheld = false;  // the rules hide an entry that exists
    bool hidden = false;    // and nothing may take its place
  };

  Resolver(Tree& tree, Lower& lower, Store& store) : tree_(tree), lower_(lower), store_(store) {}

  // `origin`, if it is given, is the directory's origin on the host, opened a moment ago.
  Child child(Node& directory, std::string_view name, int origin = -1);

  // Every name that `child` may find, and perhaps others. Sorted.
  std::vector<std::string> candidates(const Node& directory);
  bool is_empty(Node& directory);

  // Looks at the host again, for a node that is not staged. One that the host no longer has under any of
  // its names loses them, as an unlinked file does.
  void refresh(Node& node);

  // The attributes that the command sees. Those of a node that is not staged are as of the last look.
  Stat describe(const Node& node);

  std::string target_of(const Node& link);

  // A regular file's bytes. An empty `Fd` if they are gone.
  Fd open(const Node& node);

  // What the command gets in the place of `file`, which `open` gave. An empty `Fd` if it gets that file.
  Fd masked(const Node& node, int file) const;

  // Follows symlinks as the kernel would inside the view. Throws if the path leads nowhere.
  Node& walk(const AbsolutePath& path);

 private:
  Node& node_for(const Lower::Found& found);

  Tree& tree_;
  Lower& lower_;
  Store& store_;
};

}  // namespace escrow::fs
