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
#include "fs/overlay/displaced.h"
#include "fs/overlay/frames.h"
#include "fs/overlay/steps.h"

namespace escrow::fs {
namespace {

// An empty file that says that the journal has been synced, and so cannot be blank.
constexpr std::string_view kSynced = "synced";

// A rewind or a fork can make a prefix a present file again. That is served and committed as a plain file.
void separate_prefixes(const Tree& tree, Store& store) {
  try {
    for (const auto& [id, node] : tree.nodes()) {
      if (node->content() != kNoContent && node->stat().size >= kLeastExtended)
        store.separate(node->content());
    }
  } catch (const Error& error) {
    diagnose("an earlier version of a file will be copied whenever it is opened: {}", error.what());
  }
}

}  // namespace

OverlayState::OverlayState(const AbsolutePath& place, Lower beneath, bool for_writing, Mutex& guard,
                           std::optional<Lender> server)
    : mutex(guard),
      directory(place),
      writable(for_writing),
      lender(std::move(server)),
      lower(std::move(beneath)),
      store(place / "contents", for_writing),
      journal(place / "journal", for_writing) {
  // A journal is begun before the first content, perhaps by another process between the two looks.
  if (journal.is_blank() && (host::try_stat(place / kSynced) || store.holds_bytes()) && journal.is_blank())
    fail_lost(journal.path());
  tree = read_journal();
}

Tree OverlayState::read_journal() {
  Tree loaded;
  std::set<NodeId> writing;
  journal.load([&](const Update& update) {
    loaded.apply(update);
    loaded.collect();
    for_each_content(update, [&](ContentId id) { store.reserve_below(id + 1); });
    for (const Version& version : update.versions) {
      if (version.writing) {
        writing.insert(version.id);
      } else {
        writing.erase(version.id);
      }
    }
  });
  store.reserve_below(journal.summary().frozen_below);
  store.freeze_below(journal.summary().frozen_below);
  store.hold_only(journal.summary().held);
  for (const ContentId id : journal.summary().held) store.reserve_below(id + 1);
  if (writable) separate_prefixes(loaded, store);
  steps.start_over(tree, lower);

  // These were open when the journal ended, so the contents know better.
  for (const NodeId id : writing) {
    Node* node = loaded.find(id);
    if (const auto bytes = node != nullptr ? store.stat(node->content()) : std::nullopt) {
      Stat& stat = node->staged->stat;
      stat.size = bytes->size;
      if (bytes->modified > stat.changed) stat.modified = stat.changed = bytes->modified;
      node->staged->writing = !writable || lender;  // the command may be running
    }
  }
  return loaded;
}

void OverlayState::record(const Update& update) {
  if (!writable) return tree.apply(update);
  tree.unshare();
  if (renumbered) journal.append(state_frame(tree.as_update()));
  renumbered = false;
  journal.append(update_frame(update));
  steps.note(tree, update);
  tree.apply(update);
  if (steps.is_full()) steps.start_over(tree, lower);
  compaction_due = compaction_due || journal.take_outgrown(tree.size());
}

void OverlayState::compact_if_due(const std::function<void(const std::function<void()>&)>& unlocked) {
  if (compacting || journal.is_provisional() || !std::exchange(compaction_due, false)) return;
  compacting = true;
  try {
    const Journal::Prefix prefix = journal.prefix();
    Fd compacted;
    unlocked([&] { compacted = journal.write_compacted(prefix); });
    journal.install_compacted(std::move(compacted), prefix.extent);
  } catch (const std::exception& error) {
    diagnose("the journal stays as long as it is: {}", error.what());
  }
  compacting = false;
}

void OverlayState::collect() {
  for (const ContentId id : tree.collect()) release(id);
}

void OverlayState::release(ContentId id) {
  if (store.frozen(id)) {
    superseded += store.stat(id).value_or(Stat()).size;
    return;
  }
  sweeper.remove(id);
  quota.forget(id);
}

Snapshot OverlayState::present() const {
  return {std::shared_ptr<const Tree>(std::shared_ptr<const Tree>(), &tree), lower, store};
}

const PlacedCheckpoint& OverlayState::checkpoint(std::string_view name) const {
  if (const PlacedCheckpoint* found = journal.summary().find(name)) return *found;
  if (parse_turn_name(name)) {
    fail_usage(
        "there is no checkpoint named '{}': it was never made, or was thinned, committed, discarded or "
        "left behind by a fork; `escrow checkpoint --list --all` shows what there is",
        name);
  }
  if (const std::string turn = fmt::format("turn-{}", name); journal.summary().find(turn) != nullptr)
    fail_usage("there is no checkpoint named '{}'; that of the turn is {}", name, turn);
  std::vector<std::string> names;
  for (const PlacedCheckpoint& each : journal.checkpoints()) {
    if (!each.automatic) names.push_back(each.name);
  }
  fail_usage(
      "there is no checkpoint named '{}'; {}", name,
      names.empty() ? "make one with: escrow checkpoint NAME" : "the session has: " + join(names, ", "));
}

Tree OverlayState::tree_at(const PlacedCheckpoint& checkpoint) const {
  Tree then;
  const auto apply = [&](const Update& update) {
    then.apply(update);
    then.collect();
  };
  const History history(journal.prefix().bytes(), journal.path());
  history.replay(checkpoint.position, apply);
  apply(follow_displaced(then, history.commits_after(checkpoint.position)));
  return then;
}

std::string OverlayState::add_checkpoint(CheckpointRecord wanted) {
  const auto& taken = journal.summary().names;
  if (taken.contains(wanted.name))
    fail_usage("there is already a checkpoint named '{}': choose another name", wanted.name);
  auto number = std::ranges::count(journal.checkpoints(), false, &CheckpointRecord::automatic);
  while (wanted.name.empty() || taken.contains(wanted.name)) wanted.name = std::to_string(++number);
  wanted.time = Time::now();

  std::vector<const Node*> nodes;
  for (const auto& [id, node] : tree.nodes()) nodes.push_back(node.get());
  std::vector<ContentId> bases;
  for (const auto& [path, base] : tree.bases()) bases.push_back(base.content);
  hold(nodes, std::move(bases), checkpoint_frame(wanted));
  return wanted.name;
}

void OverlayState::hold(const std::vector<const Node*>& nodes, std::vector<ContentId> bases,
                        const std::string& checkpoints) {
  std::vector<ContentId> contents = std::move(bases);
  Update open_files;  // writes make no records, so the journal lacks their sizes and times
  for (const Node* node : nodes) {
    if (node->content() == kNoContent || node->removed()) continue;
    contents.push_back(node->content());
    if (node->staged->writing && node->kernel.file)
      open_files.versions.emplace_back(*node->staged).stat.size = stat_of(node->kernel.file->get()).size;
  }
  std::erase_if(contents, [&](ContentId id) { return id == kNoContent || store.frozen(id); });
  if (!open_files.empty()) record(open_files);
  journal.append(hold_frame(contents) + checkpoints);
  store.hold(contents);
}

void OverlayState::sync() {
  // A run that has changed nothing leaves only the checkpoints of its turns, which are all empty.
  const HistorySummary& summary = journal.summary();
  const auto automatic = std::ranges::count(summary.checkpoints, true, &CheckpointRecord::automatic);
  if (journal.is_synced() || (automatic > 0 && std::cmp_equal(summary.updates, automatic))) return;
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

}  // namespace escrow::fs
