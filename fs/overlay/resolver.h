#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "fs/overlay/lower.h"
#include "fs/overlay/store.h"
#include "fs/overlay/tree.h"

namespace escrow::fs {

// Reads a tree of staged changes and the layer beneath it as one filesystem. It keeps the tree in step
// with the host: its cache of host entries, and the directories that both sides have made.
class Resolver {
 public:
  struct Child {
    Node* node = nullptr;
    bool withheld = false;  // the rules hide an entry that exists
    bool hidden = false;    // and nothing may take its place
  };

  using Record = std::function<void(const Update&)>;

  // Is offered each staged file with a content as it is looked up, and returns whether it has unstaged that.
  using Unstage = std::function<bool(Node& directory, std::string_view name)>;

  Resolver(Tree& tree, const Lower& lower, const Store& store, Record record, Unstage unstage = {})
      : tree_(tree), lower_(lower), store_(store), record_(std::move(record)), unstage_(std::move(unstage)) {}

  // `origin`, if it is given, is the directory's origin on the host, opened a moment ago.
  Child child(Node& directory, std::string_view name, int origin = -1);

  // Every name that `child` may find, and perhaps others. Sorted.
  std::vector<std::string> candidates(const Node& directory);
  bool is_empty(Node& directory);

  // Looks at the host again, for a node that is not staged. One that the host no longer has under any of
  // its names loses them, as an unlinked file does.
  void refresh(Node& node);

  // Whether it is a staged file with no bytes but the host's, and the host no longer has them. Its names do
  // not show meanwhile.
  bool is_dangling(const Node& node);

  // The attributes that the command sees. Those of a node that is not staged are as of the last look.
  Stat describe(const Node& node);

  std::string target_of(const Node& link);
  Xattrs xattrs_of(const Node& node) const;

  // A regular file's bytes. An empty `Fd` if they are gone.
  Fd open(const Node& node);

  // What the command gets in the place of `file`, which `open` gave. An empty `Fd` if it gets that file.
  Fd masked(const Node& node, int file) const;

  // Follows symlinks as the kernel would inside the view. Throws if the path leads nowhere.
  Node& walk(const AbsolutePath& path);

 private:
  Node& node_for(const Lower::Found& found);
  void merge_with_host(const Node& parent, std::string_view name, const Node& made);
  bool was_renamed(const AbsolutePath& origin) const;

  Tree& tree_;
  const Lower& lower_;
  const Store& store_;
  Record record_;
  Unstage unstage_;
};

}  // namespace escrow::fs
