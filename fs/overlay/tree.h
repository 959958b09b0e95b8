#pragma once

#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "fs/overlay/kernel_state.h"
#include "fs/overlay/records.h"

namespace escrow::fs {

struct Node;

// A name in a directory. One that is not staged only caches what the host had when it was last looked up.
struct Entry {
  Node* node = nullptr;  // null where the command removed the host's entry
  bool staged = false;
};

struct Directory {
  std::map<std::string, Entry, std::less<>> entries;
  KernelDirectory kernel;
};

struct Link {
  Node* parent = nullptr;
  std::string name;
};

// An inode of the view: a host entry that the kernel knows of, or a staged one.
struct Node {
  NodeId id = kNoNode;
  std::unique_ptr<Version> staged;
  Stat seen;  // of a node that is not staged: the host's attributes at the last look
  std::unique_ptr<Directory> directory;
  std::vector<Link> links;  // the entries in memory that name it
  bool copying = false;     // a thread is copying it up, without the lock
  KernelInode kernel;

  const Stat& stat() const { return staged ? staged->stat : seen; }
  ContentId content() const { return staged ? staged->content : kNoContent; }
  bool is_reference() const { return staged && staged->refers_to_host(); }
  bool removed() const { return staged ? staged->stat.links == 0 : links.empty(); }
};

// The entries strictly beneath a directory, in any map by path.
template <typename Map>
auto beneath(Map& paths, const AbsolutePath& directory) {
  if (directory.is_root()) return std::ranges::subrange(paths.upper_bound(directory), paths.end());
  // No name sorts before the first bound, and '0' follows '/'.
  return std::ranges::subrange(paths.lower_bound(directory / "\x01"),
                               paths.lower_bound(AbsolutePath(directory.str() + '0')));
}

// The inodes in memory. The command changes the staged part through `apply` alone, live as in a replay.
// It does no I/O, and is not safe for several threads.
class Tree {
 public:
  Tree();
  Tree(Tree&&) = default;
  Tree& operator=(Tree&&) = default;

  // A tree with the same staged state, and nothing cached.
  Tree copy() const;

  // A tree with the very same nodes, which costs nothing. Neither may change while both have them.
  Tree share() const { return Tree(data_); }

  // Takes a copy of nodes that are shared. Pointers to nodes do not outlive it.
  void unshare();

  Node& root() const { return *find(kRootNode); }
  Node* find(NodeId id) const;
  NodeId new_id() { return take_next(data_->next_id); }

  // Throws for an update that does not fit the tree. Call `collect` afterwards.
  void apply(const Update& update);

  // An update that gives an empty tree this one's staged state.
  Update as_update() const;
  const std::unordered_map<NodeId, std::unique_ptr<Node>>& nodes() const { return data_->nodes; }
  size_t size() const { return data_->nodes.size() + data_->bases.size(); }

  const std::map<AbsolutePath, Base>& bases() const { return data_->bases; }
  const Base* base(const AbsolutePath& path) const;

  // The git directories whose bases are pinned.
  const std::set<AbsolutePath>& pins() const { return data_->pins; }

  // Whether `path` belongs to the HEAD, index or refs of one of those, so that the host's does not show.
  bool is_pinned(const AbsolutePath& path) const;

  // Null unless the command has staged an entry there that is not a whiteout. Follows no symlink.
  Node* find_staged(const AbsolutePath& path) const;

  // The cache of host entries.
  Node& add_host_node(const Stat& stat);
  void cache(Node& directory, std::string_view name, Node& node);
  void uncache(Node& directory, std::string_view name);

  // Makes a node one of those, for a host entry with these attributes. Its content is not released.
  void unstage(Node& node, const Stat& stat);

  // The nodes that stand for a host file with several names.
  std::vector<Node*> sharing(const Stat& stat) const;

  // Notes that a node may have lost its last use. `collect` frees those that did, so that pointers to nodes
  // hold until then, and returns the contents that they had.
  void suspect(const Node& node) { data_->suspects.push_back(node.id); }
  std::vector<ContentId> collect();

  // Where the command sees it. Nothing once it has no name.
  static std::optional<AbsolutePath> path_of(const Node& node);

  // The host entry that shows through it, if any.
  static std::optional<AbsolutePath> origin_of(const Node& node);

 private:
  struct Data {
    std::unordered_map<NodeId, std::unique_ptr<Node>> nodes;
    std::map<AbsolutePath, Base> bases;
    std::set<AbsolutePath> pins;
    std::set<std::pair<FileId, NodeId>> linked;  // the nodes of host files with several names
    std::vector<NodeId> suspects;
    NodeId next_id = kRootNode + 1;
  };

  explicit Tree(std::shared_ptr<Data> data) : data_(std::move(data)) {}

  Node& add(NodeId id, const Stat& stat, bool shared);
  void set_entry(Node& directory, std::string_view name, std::optional<Entry> entry);
  void erase(Node& node);

  std::shared_ptr<Data> data_;
};

}  // namespace escrow::fs
