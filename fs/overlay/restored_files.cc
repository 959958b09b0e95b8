#include "fs/overlay/restored_files.h"

#include <algorithm>
#include <string>
#include <vector>

#include "fs/overlay/contents.h"
#include "fs/overlay/state.h"

namespace escrow::fs {
namespace {

// It makes no system call, and rules out nearly every file.
bool may_equal(const Version& version, const Base& base) {
  return version.stat.size == base.stat.size && version.stat.mode == base.stat.mode &&
         version.stat.links == 1 && base.stat.links == 1 && !version.shared && version.xattrs.empty() &&
         base.stat.size <= kLargestMerge;
}

bool has_bytes_of(const Store& store, const Version& version, const Base& base) {
  const Fd file = store.open(version.content);
  if (!file) return false;
  if (base.content == kNoContent) return base.digest != 0 && digest_of(file.get()) == base.digest;
  const Fd old = store.open(base.content);
  return old && same_contents(old.get(), file.get());
}

}  // namespace

std::optional<Update> find_restored(const Snapshot& snapshot, const Node& directory, std::string_view name) {
  const Node& node = *directory.directory->entries.find(name)->second.node;
  if (node.staged->writing || node.kernel.writers > 0 || node.copying) return std::nullopt;
  const std::optional<AbsolutePath> above = Tree::origin_of(directory);
  if (!above) return std::nullopt;
  const AbsolutePath path = *above / name;
  const Base* const base = snapshot.tree().base(path);
  if (base == nullptr || !may_equal(*node.staged, *base) || node.staged->origin.value_or(path) != path ||
      Tree::path_of(node) != path || snapshot.tree().is_pinned(path) ||
      snapshot.lower().class_of(path, false) != rules::FileClass::stage) {
    return std::nullopt;
  }
  const std::optional<Stat> now = snapshot.lower().stat(path);
  if (now && now->inode == base->stat.inode && now->same_bytes(base->stat)) return std::nullopt;
  if (!has_bytes_of(snapshot.store(), *node.staged, *base)) return std::nullopt;

  // The original may live on under another name, as after `sed -i.bak`, and needs its base.
  const auto is_original = [&](const auto& each) {
    return each.second->is_reference() && !each.second->removed() && each.second->staged->origin == path;
  };
  if (!node.staged->origin && std::ranges::any_of(snapshot.tree().nodes(), is_original)) return std::nullopt;

  Version gone = *node.staged;
  gone.stat.links = 0;
  gone.origin.reset();
  return Update{.versions = {std::move(gone)},
                .bases = {{path, std::nullopt}},
                .entries = {{directory.id, std::string(name), std::nullopt}}};
}

bool unstage_if_restored(OverlayState& state, Node& directory, std::string_view name) {
  const std::optional<Update> update =
      state.mount ? find_restored(state.present(), directory, name) : std::nullopt;
  if (!update) return false;
  Node& node = *state.tree.find(update->versions.front().id);
  const AbsolutePath& path = update->bases.front().path;
  const Base base = *state.tree.base(path);
  const bool was_made = !node.staged->origin;

  // The command may have read its own copy. Overwriting the person's edit unseen must then be a conflict.
  if (node.kernel.lookups > 0) state.reads.note(path, base.stat, 0);
  if (state.mount->changing) state.mount->changing(directory, std::string(name));
  state.record(*update);
  node.kernel.replaced = true;
  if (was_made) state.quota.refund_entry(0);
  if (base.content != kNoContent) state.release(base.content);
  state.invalidations.push_back({directory.id, std::string(name)});
  state.invalidations.push_back({directory.id, ""});
  return true;
}

void unstage_all_restored(OverlayState& state) {
  std::vector<Link> names;
  for (const auto& [path, base] : state.tree.bases()) {
    const Node* const node = base.stat.is_regular() ? state.tree.find_staged(path) : nullptr;
    if (node != nullptr && node->content() != kNoContent && may_equal(*node->staged, base))
      names.push_back(node->links.front());
  }
  for (const auto& [directory, name] : names) unstage_if_restored(state, *directory, name);
}

}  // namespace escrow::fs
