// The changes that a command can make to directories.
#include <algorithm>
#include <climits>
#include <cstdio>

#include "fs/overlay/draft.h"
#include "fs/overlay/inodes.h"

namespace escrow::fs {
namespace {

constexpr uint32_t kMostLinks = 65000;  // as on ext4

// Whatever walks the staged tree does so by recursion, and every event in the log holds a whole path.
constexpr size_t kLongestPath = 32 << 10;
constexpr ptrdiff_t kMostLevels = 1024;

void require_short(const AbsolutePath& path) {
  if (path.str().size() > kLongestPath || std::ranges::count(path.str(), '/') > kMostLevels)
    refuse(ENAMETOOLONG);
}

// A place that is about to change.
struct Slot : Place {
  AbsolutePath path;
  Node* node = nullptr;
  bool hidden = false;
};

// Takes back the removal of the host's `path`, if the command has put nothing else there.
void unstage_removal(const Tree& tree, const AbsolutePath& path, Update& update) {
  const Node* const above = tree.find_staged(path.parent());
  if (above == nullptr || !above->directory || Tree::origin_of(*above) != path.parent()) return;
  const auto entry = above->directory->entries.find(path.name());
  if (entry == above->directory->entries.end() || entry->second.node != nullptr) return;
  update.entries.push_back({above->id, entry->first});
  update.bases.push_back({path});
}

// Frees a name that is staged and does not show, because the host no longer has the bytes behind it.
void drop_dangling(OverlayState& state, Place place) {
  const auto entry = place.directory.directory->entries.find(place.name);
  if (entry == place.directory.directory->entries.end() || entry->second.node == nullptr) return;
  Version version = *entry->second.node->staged;
  const std::optional<AbsolutePath> above = Tree::origin_of(place.directory);
  const bool covers = above && state.tree.base(*above / place.name) != nullptr;
  // Where the command only touched the person's file, what it makes there now is a new one.
  const bool in_place = --version.stat.links == 0 && covers && version.origin == *above / place.name;
  Update update{.versions = {version}, .entries = {{place.directory.id, std::string(place.name)}}};
  if (in_place) {
    update.bases.push_back({*version.origin});
  } else if (covers) {
    update.entries.front().node = kWhiteout;
  } else if (above && version.stat.links == 0 && state.lower.stat(*above / place.name)) {
    // The host has the rename too. Should it go back, a commit must not delete the file under its old name.
    unstage_removal(state.tree, *version.origin, update);
  }
  state.record(update);
}

Resolver::Child find_child(OverlayState& state, Place place) {
  if (!place.directory.directory) refuse(ENOTDIR);
  require_access(place.directory.stat(), X_OK);
  if (place.name.size() > NAME_MAX) refuse(ENAMETOOLONG);
  return state.resolver.child(place.directory, place.name);
}

Slot find_slot(OverlayState& state, Place place) {
  Resolver::Child child = find_child(state, place);
  if (child.node == nullptr && !child.withheld && place.directory.directory->entries.contains(place.name)) {
    drop_dangling(state, place);
    child = find_child(state, place);
  }
  const std::optional<AbsolutePath> above = Tree::path_of(place.directory);
  if (!above || place.directory.removed()) refuse(ENOENT);
  return {place, *above / place.name, child.node, child.hidden};
}

void require_changeable(OverlayState& state, const Slot& slot, bool is_directory) {
  require_writable(state.lower, slot.path, is_directory);
  if (slot.hidden) refuse(EACCES);
  const Stat& above = slot.directory.stat();
  require_access(above, W_OK | X_OK);
  if (slot.node == nullptr) return;
  if ((above.mode & S_ISVTX) != 0 && !owns(above) && !owns(slot.node->stat())) refuse(EPERM);
  if (!slot.node->directory) return;
  // The rules name these directories, so they stay where they are, as mount points do.
  const rules::FileRules& rules = state.lower.rules();
  const auto root = rules.roots().find(slot.path.str());
  if (root != rules.roots().end() && root->second.placement.kind == rules::FileClass::stage) refuse(EBUSY);
  if (std::ranges::any_of(rules.leading_from(slot.path), [&](const std::string& name) {
        return state.lower.stat(slot.path / name).has_value();
      })) {
    refuse(EBUSY);
  }
}

void require_removable(OverlayState& state, Node& node, bool as_directory) {
  if (as_directory && !node.directory) refuse(ENOTDIR);
  if (!as_directory && node.directory) refuse(EISDIR);
  if (node.directory && !state.resolver.is_empty(node)) refuse(ENOTEMPTY);
}

void announce(const Actor& actor) {
  if (actor.announce) actor.announce();
}

// The node loses the slot's name.
void drop_link(OverlayState& state, Draft& draft, const Actor& actor, const Slot& slot) {
  const bool hosts_bytes = slot.node->stat().is_regular() && slot.node->content() == kNoContent;
  Version& version = draft.stage(*slot.node);
  version.stat.links = slot.node->directory ? 0 : version.stat.links - 1;
  version.stat.changed = draft.now();
  if (version.stat.links > 0 || !version.origin)
    state.quota.refund_entry(version.stat.links > 0 ? 0 : version.target.size() + version.xattrs.size());
  if (slot.node->directory) --draft.stage(slot.directory).subdirectories;
  if (Base* base = hosts_bytes && version.origin ? draft.base(*version.origin) : nullptr) {
    base->unread = base->unread || state.reads.missed(*version.origin, base->stat, actor.pid);
  }
}

bool leans_on_host(const Node& node) {
  if (!node.staged || node.staged->shared || (node.staged->origin && node.content() == kNoContent))
    return true;
  return node.directory && std::ranges::any_of(node.directory->entries, [](const auto& named) {
           return named.second.node != nullptr && leans_on_host(*named.second.node);
         });
}

// Readies a node, and what is staged beneath it, to stand at `path`.
void prepare_arrival(OverlayState& state, Draft& draft, const Node& node, const AbsolutePath& path) {
  if (node.staged && node.staged->hidden) return;
  require_short(path);
  require_writable(state.lower, path, node.directory != nullptr);
  if (node.stat().is_regular() &&
      !(node.staged && node.content() == kNoContent && node.staged->origin == path)) {
    draft.keep_base_bytes(path);
  }
  if (!node.directory) return;
  for (const auto& [name, entry] : node.directory->entries) {
    if (entry.staged && entry.node != nullptr) prepare_arrival(state, draft, *entry.node, path / name);
  }
}

void require_movable(OverlayState& state, const Slot& from, const Slot& to) {
  const Node& node = *from.node;
  const bool is_directory = node.directory != nullptr;
  require_changeable(state, from, is_directory);
  require_changeable(state, to, is_directory);
  // A commit would take the host's file away from under the copy that it leaves in the session.
  if (state.lower.class_of(from.path, is_directory) != state.lower.class_of(to.path, is_directory) &&
      leans_on_host(node)) {
    refuse(EXDEV);
  }
  if (is_directory && from.path.contains(to.path)) refuse(EINVAL);
  if (is_directory && &from.directory != &to.directory) require_access(node.stat(), W_OK);  // for ".."
}

// A commit passes a replaced file's attributes on. That must not bring back those that the command removed.
void pass_on_removals(OverlayState& state, Draft& draft, const Node& replaced, Node& heir) {
  if (!replaced.staged || !heir.stat().is_regular()) return;
  for (const auto& [name, entry] : replaced.staged->xattrs.changed()) {
    if (!entry.after && !state.resolver.xattrs_of(heir).contains(name))
      draft.stage(heir).xattrs.set(name, entry.before, std::nullopt);
  }
}

void move_into(OverlayState& state, Draft& draft, const Slot& from, const Slot& to) {
  draft.stage(*from.node).stat.changed = draft.now();
  prepare_arrival(state, draft, *from.node, to.path);
  draft.set_name(to.directory, to.name, from.node->id);
  if (from.node->directory) {
    --draft.stage(from.directory).subdirectories;
    ++draft.stage(to.directory).subdirectories;
  }
}

}  // namespace

Resolver::Child Inodes::look_up(Place place) {
  return find_child(state_, place);
}

Node& Inodes::make_node(const Actor& actor, Place place, mode_t mode, std::string_view target,
                        bool for_opening) {
  const Slot slot = find_slot(state_, place);
  if (slot.node != nullptr) refuse(EEXIST);
  require_changeable(state_, slot, S_ISDIR(mode));
  if (S_ISCHR(mode) || S_ISBLK(mode)) refuse(EPERM);
  require_short(slot.path);
  state_.quota.charge_entry(target.size());
  announce(actor);

  Draft draft(state_);
  Version& above = draft.stage(slot.directory);
  Version& version = draft.add(S_ISDIR(mode) ? mode | (above.stat.mode & S_ISGID) : mode);
  const NodeId id = version.id;
  Fd file;
  if (S_ISDIR(mode)) {
    ++above.subdirectories;
  } else if (S_ISLNK(mode)) {
    version.target = target;
    version.stat.size = target.size();
  } else if (S_ISREG(mode)) {
    draft.keep_base_bytes(slot.path);
    Store::Created created = state_.store.create();
    draft.adopt(created.id);
    if (for_opening) require_room_to_hold(created.file);
    version.content = created.id;
    version.writing = for_opening;
    if (for_opening) file = std::move(created.file);
  }
  draft.set_name(slot.directory, slot.name, id);
  draft.record();
  Node& node = *state_.tree.find(id);
  if (file) node.kernel.file = std::make_shared<const Fd>(std::move(file));
  return node;
}

Node& Inodes::make_unnamed(const Actor& actor, Node& directory, mode_t permissions) {
  if (directory.removed()) refuse(ENOENT);
  require_writable(state_.lower, directory);
  require_access(directory.stat(), W_OK | X_OK);
  announce(actor);

  Draft draft(state_);
  Store::Created created = state_.store.create();
  draft.adopt(created.id);
  require_room_to_hold(created.file);
  Version& version = draft.add(S_IFREG | permissions);
  version.stat.links = 0;
  version.content = created.id;
  version.writing = true;
  const NodeId id = version.id;
  draft.record();
  Node& node = *state_.tree.find(id);
  node.kernel.file = std::make_shared<const Fd>(std::move(created.file));
  node.kernel.linkable = true;
  return node;
}

void Inodes::link_node(const Actor& actor, Node& node, Place place) {
  const Slot slot = find_slot(state_, place);
  if (slot.node != nullptr) refuse(EEXIST);
  require_changeable(state_, slot, false);
  if (node.directory) refuse(EPERM);
  state_.resolver.refresh(node);
  const std::optional<AbsolutePath> source = Tree::path_of(node);
  if (!source && !node.kernel.linkable) refuse(node.kernel.replaced ? ESTALE : ENOENT);
  // One inode has one class. Programs that link from a cache fall back on copying.
  if (source && state_.lower.class_of(*source, false) != state_.lower.class_of(slot.path, false))
    refuse(EXDEV);
  if (node.stat().links >= kMostLinks) refuse(EMLINK);
  state_.quota.charge_entry(node.kernel.linkable ? node.staged->xattrs.size() : 0);
  announce(actor);

  Draft draft(state_);
  Stat& stat = draft.stage(node).stat;
  ++stat.links;
  stat.changed = draft.now();
  prepare_arrival(state_, draft, node, slot.path);
  draft.set_name(slot.directory, slot.name, node.id);
  draft.record();
  node.kernel.linkable = false;
}

void Inodes::remove_name(const Actor& actor, Place place, bool is_directory) {
  const Slot slot = find_slot(state_, place);
  if (slot.node == nullptr) refuse(ENOENT);
  require_changeable(state_, slot, is_directory);
  require_removable(state_, *slot.node, is_directory);
  announce(actor);

  Draft draft(state_);
  drop_link(state_, draft, actor, slot);
  draft.clear_name(slot.directory, slot.name);
  draft.record();
}

void Inodes::rename_node(const Actor& actor, Place from, Place to, unsigned flags) {
  if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE) refuse(EINVAL);
  const bool exchange = flags == RENAME_EXCHANGE;
  const Slot source = find_slot(state_, from);
  const Slot target = find_slot(state_, to);
  if (source.node == nullptr || (exchange && target.node == nullptr)) refuse(ENOENT);
  if (flags == RENAME_NOREPLACE && target.node != nullptr) refuse(EEXIST);
  if (source.node == target.node) return;
  require_movable(state_, source, target);

  Draft draft(state_);
  draft.stage(*source.node);
  if (exchange) {
    require_movable(state_, target, source);
    draft.stage(*target.node);
    move_into(state_, draft, target, source);
  } else {
    if (target.node != nullptr) {
      require_removable(state_, *target.node, source.node->directory != nullptr);
      pass_on_removals(state_, draft, *target.node, *source.node);
      drop_link(state_, draft, actor, target);
    }
    draft.clear_name(source.directory, source.name);
  }
  move_into(state_, draft, source, target);
  announce(actor);
  draft.record();
}

}  // namespace escrow::fs
