#pragma once

#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "fs/overlay/access.h"
#include "fs/overlay/overlay.h"
#include "fs/overlay/resolver.h"

namespace escrow::fs {

class Files;

// A name in a directory.
struct Place {
  Node& directory;
  std::string_view name;
};

// An overlay as a server sees it: inodes by number, and the changes that a command can make to directories.
// `Files` has those to one inode. Every call but `mutex` needs the mutex held.
class Inodes {
 public:
  explicit Inodes(Overlay& overlay) NO_THREAD_SAFETY_ANALYSIS;

  Mutex& mutex() const { return mutex_; }

  // Around the life of a mount. A mount that goes sends no more releases and forgets, so `unmounted` does
  // their work.
  void mounted(MountHooks hooks);
  void unmounted(Files& files);

  Node& root() const;
  Node* find(NodeId id) const;
  Resolver& resolver() const;
  const Lower& lower() const;
  void set_rules(rules::FileRules rules);
  const Store& store() const;

  // A file as the command is to see it: a commit does not change its inode number or its times.
  uint64_t inode_number(Node& node);
  Stat as_shown(const Node& node) const;

  // Whether the command has changed, moved or removed the host's entry at `path`.
  bool has_base(const AbsolutePath& path) const;

  // `collect` frees the nodes that have lost their last use, among those given to `suspect`. Pointers to
  // nodes do not outlive it.
  void suspect(const Node& node);
  void collect();

  // Brings git's pinned state up to date with the host, if that is safe. False if nothing is pinned.
  bool follow_git(Files& files);

  // What the kernel must forget, after changes to the view that it did not ask for.
  void invalidate(Invalidation stale);
  bool has_invalidations() const;
  std::vector<Invalidation> take_invalidations();

  // Null if there is none. `withheld` then says whether the rules are why.
  Resolver::Child look_up(Place place);

  // Each of the rest is one record of the journal, checks what the system call of its name checks, and throws
  // `Error` with that call's errno.

  // Makes a node of any type; `target` is for a symlink. A regular file comes with its `file` set if it is
  // made `for_opening`.
  Node& make_node(const Actor& actor, Place place, mode_t mode, std::string_view target = {},
                  bool for_opening = false);

  // A regular file with no name, as for O_TMPFILE. It comes with its `file` set.
  Node& make_unnamed(const Actor& actor, Node& directory, mode_t permissions);

  void link_node(const Actor& actor, Node& node, Place place);
  void remove_name(const Actor& actor, Place place, bool is_directory);

  // `flags` are those of renameat2.
  void rename_node(const Actor& actor, Place from, Place to, unsigned flags);

 private:
  friend class Files;

  Mutex& mutex_;
  OverlayState& state_;
};

}  // namespace escrow::fs
