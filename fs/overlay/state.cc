#include "fs/overlay/state.h"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "base/diagnostics.h"
#include "base/durable.h"
#include "base/error.h"
#include "base/file.h"
#include "base/storage.h"
#include "base/text.h"
#include "fs/overlay/frames.h"

namespace escrow::fs {
namespace {

// An empty file that says that the journal has been synced, and so cannot be blank.
constexpr std::string_view kSynced = "synced";

}  // namespace

OverlayState::OverlayState(const AbsolutePath& place, Lower beneath, bool for_writing, Mutex& guard)
    : mutex(guard),
      directory(place),
      writable(for_writing),
      lower(std::move(beneath)),
      store(place / "contents", for_writing),
      journal(place / "journal", for_writing) {
  // A journal is begun before the first content, perhaps by another process between the two looks.
  if (journal.is_blank() && (host::try_stat(place / kSynced) || store.holds_bytes()) && journal.is_blank())
    fail_lost(journal.path());
  load();
}

void OverlayState::load() {
  tree = Tree();
  std::set<NodeId> writing;
  journal.load([&](const Update& update) {
    tree.apply(update);
    tree.collect();
    for_each_content(update, [&](ContentId id) { store.reserve_below(id + 1); });
    for (const Version& version : update.versions) {
      if (version.writing) {
        writing.insert(version.id);
      } else {
        writing.erase(version.id);
      }
    }
  });
  const ContentId frozen_below =
      journal.checkpoints().empty() ? kNoContent : journal.checkpoints().back().frozen_below;
  store.reserve_below(frozen_below);
  store.freeze_below(frozen_below);

  // These were open when the journal ended, so the contents know better.
  for (const NodeId id : writing) {
    Node* node = tree.find(id);
    if (const auto bytes = node != nullptr ? store.stat(node->content()) : std::nullopt) {
      Stat& stat = node->staged->stat;
      stat.size = bytes->size;
      if (bytes->modified > stat.changed) stat.modified = stat.changed = bytes->modified;
      node->staged->writing = !writable;  // a reader may have the running session beside it
    }
  }
}

void OverlayState::record(const Update& update) {
  if (!writable) return tree.apply(update);
  journal.append(update);
  tree.apply(update);
  if (!journal.outgrew(tree.size())) return;
  try {
    journal.compact(tree.as_update());
  } catch (const Error& error) {
    diagnose("the journal stays as long as it is: {}", error.what());
  }
}

void OverlayState::collect() {
  for (const ContentId id : tree.collect()) release(id);
}

void OverlayState::release(ContentId id) {
  sweeper.remove(id);
  if (!store.frozen(id)) quota.forget(id);
}

Snapshot OverlayState::present() const {
  return {std::shared_ptr<const Tree>(std::shared_ptr<const Tree>(), &tree), lower, store};
}

const Journal::PlacedCheckpoint& OverlayState::checkpoint(std::string_view name) const {
  std::vector<std::string> names;
  for (const Journal::PlacedCheckpoint& each : journal.checkpoints()) {
    if (each.name == name) return each;
    names.push_back(each.name);
  }
  fail_usage(
      "there is no checkpoint named '{}'; {}", name,
      names.empty() ? "make one with: escrow checkpoint NAME" : "the session has: " + join(names, ", "));
}

Tree OverlayState::tree_at(const Journal::PlacedCheckpoint& checkpoint) const {
  Tree then;
  journal.replay(checkpoint, [&](const Update& update) {
    then.apply(update);
    then.collect();
  });
  return then;
}

std::optional<Journal::SavedState> OverlayState::saved_state(std::string_view name) const {
  const auto found = std::ranges::find(journal.checkpoints(), name, &CheckpointRecord::name);
  if (found == journal.checkpoints().end()) return std::nullopt;
  return Journal::SavedState{*found, tree_at(*found).as_update()};
}

void OverlayState::sync() {
  if (journal.is_synced()) return;
  store.sync_names();
  journal.sync();
  sync_place();
}

void OverlayState::sync_place() const {
  if (host::try_stat(directory / kSynced)) return;
  for (const AbsolutePath& path : companions)
    check(storage::sync_data(open_file(path, O_RDONLY).get()), "cannot sync {}", path.str());
  check(storage::sync_data(open_file(journal.path(), O_RDONLY).get()), "cannot sync {}",
        journal.path().str());
  sync_directory_and_parents(directory);
  // Without it a lost journal is still noticed wherever a content has bytes, so a full disk is no failure.
  const Fd made(storage::open(directory / kSynced, O_WRONLY | O_CREAT));
}

void for_each_content(const Update& update, const std::function<void(ContentId)>& visit) {
  for (const Version& version : update.versions) {
    if (version.content != kNoContent) visit(version.content);
  }
  for (const BaseRecord& record : update.bases) {
    if (record.base && record.base->content != kNoContent) visit(record.base->content);
  }
}

}  // namespace escrow::fs
