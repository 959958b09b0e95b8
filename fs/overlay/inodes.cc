#include "fs/overlay/inodes.h"

#include <utility>

#include "fs/overlay/files.h"
#include "fs/overlay/state.h"

namespace escrow::fs {

Inodes::Inodes(Overlay& overlay) : mutex_(overlay.mutex_), state_(*overlay.state_) {
  const MutexLock lock(mutex_);
  state_.tree.unshare();
  state_.is_served = true;
}

void Inodes::mounted(MountHooks hooks) {
  state_.mount = std::move(hooks);
  state_.git_pins.resume();
  state_.invalidations.clear();
  state_.sweeper.begin();
}

void Inodes::unmounted(Files& files) {
  for (const auto& [id, node] : state_.tree.nodes()) {
    if (node->kernel.file) {
      node->kernel.opens = 1;
      files.release(*node);
    }
    node->kernel = {};
    if (node->directory) node->directory->kernel = {};
    if (node->removed()) state_.tree.suspect(*node);
  }
  state_.collect();
  state_.sweeper.finish();
  state_.mount.reset();
  state_.inode_numbers = {};
  state_.kept_times = {};
}

Node& Inodes::root() const {
  return state_.tree.root();
}

Node* Inodes::find(NodeId id) const {
  return state_.tree.find(id);
}

Resolver& Inodes::resolver() const {
  return state_.resolver;
}

void Inodes::set_rules(rules::FileRules rules) {
  state_.lower.set_rules(std::move(rules));
}

const Lower& Inodes::lower() const {
  return state_.lower;
}

const Store& Inodes::store() const {
  return state_.store;
}

uint64_t Inodes::inode_number(Node& node) {
  return state_.inode_numbers.of(state_.tree, node);
}

Stat Inodes::as_shown(const Node& node) const {
  return state_.kept_times.shown(node.id, state_.resolver.describe(node));
}

bool Inodes::has_base(const AbsolutePath& path) const {
  return state_.tree.base(path) != nullptr;
}

void Inodes::suspect(const Node& node) {
  state_.tree.suspect(node);
}

void Inodes::collect() {
  state_.collect();
}

bool Inodes::follow_git(Files& files) {
  if (state_.tree.pins().empty()) return false;
  state_.git_pins.follow(files);
  return true;
}

void Inodes::invalidate(Invalidation stale) {
  state_.invalidations.push_back(std::move(stale));
}

bool Inodes::has_invalidations() const {
  return !state_.invalidations.empty();
}

std::vector<Invalidation> Inodes::take_invalidations() {
  return std::exchange(state_.invalidations, {});
}

}  // namespace escrow::fs
