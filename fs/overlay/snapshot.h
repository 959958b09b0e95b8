#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "fs/overlay/git_state.h"
#include "fs/overlay/lower.h"
#include "fs/overlay/store.h"
#include "fs/overlay/tree.h"

namespace escrow::fs {

// The staged state of an overlay at one moment: all that status, diff, review and commit read. Its tree
// never changes, so it needs no lock and shows no half-made change. Copies are cheap. The overlay must
// outlive it.
class Snapshot {
 public:
  Snapshot(std::shared_ptr<const Tree> tree, const Lower& lower, const Store& store,
           std::function<bool()> is_outdated = {})
      : tree_(std::move(tree)), lower_(&lower), store_(&store), is_outdated_(std::move(is_outdated)) {}

  const Tree& tree() const { return *tree_; }
  const Lower& lower() const { return *lower_; }
  const Store& store() const { return *store_; }

  // Whether a session that runs in another process has moved on, and so may have removed contents.
  bool is_outdated() const { return is_outdated_ && is_outdated_(); }

  // Whether the host's entry at `path`, whose attributes are `now`, is still `base`. Modes aside.
  bool host_has(const Base& base, const AbsolutePath& path, const Stat& now) const;

 private:
  std::shared_ptr<const Tree> tree_;
  const Lower* lower_;
  const Store* store_;
  std::function<bool()> is_outdated_;
};

// What a pinned git directory had checked out when it last followed the host.
GitHead pinned_head(const Snapshot& snapshot, const AbsolutePath& git_directory);

}  // namespace escrow::fs
