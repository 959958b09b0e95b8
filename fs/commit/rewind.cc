#include "fs/commit/rewind.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "fs/changes/judge.h"
#include "fs/changes/since.h"
#include "fs/commit/committed_since.h"
#include "fs/commit/plan.h"
#include "fs/commit/renamed_files.h"
#include "fs/commit/restage.h"
#include "fs/git/directory.h"
#include "fs/overlay/host.h"
#include "fs/overlay/writer.h"

namespace escrow::fs {
namespace {

// Keeps a checkpoint's inodes apart from the present ones, which may have been renumbered since.
constexpr uint64_t kEarlierInode = uint64_t{1} << 61;
constexpr NodeId kFirstRenewed = NodeId{uint64_t{1} << 58};  // apart from both

Snapshot snapshot_like(const Snapshot& model, const Update& state, const Update& amendment = {}) {
  auto tree = std::make_shared<Tree>();
  tree->apply(state);
  tree->apply(amendment);
  return {std::move(tree), model.lower(), model.store()};
}

// A checkpoint can hold a rename that the person or another session has made since, so that the host has the
// file or directory at its new place. Returns the update that makes those show from there.
Update follow_host_renames(const Tree& tree) {
  Update update;
  for (const auto& [id, node] : tree.nodes()) {
    const Version* version = node->staged.get();
    if (version == nullptr || !version->origin || version->content != kNoContent || version->hidden) continue;
    const std::optional<AbsolutePath> path = Tree::path_of(*node);
    if (!path || path == version->origin) continue;
    const std::optional<Stat> there = host::try_stat(*path);
    const std::optional<Stat> source = host::try_stat(*version->origin);
    if (!there || there->type() != version->stat.type()) continue;
    // A commit moves a file's inode, but copies one that replaces another, and makes a directory anew.
    const bool has_left = !source || source->type() != there->type();
    const bool has_arrived = there->is_directory() || there->size == version->stat.size;
    if (!(has_left && has_arrived) && (there->is_directory() || !is_same_inode(*there, version->stat)))
      continue;
    update.versions.emplace_back(*version).origin = path;
    update.bases.push_back({*path, Base{.stat = *there, .target = version->target}});
    // Should the host go back, a commit would otherwise delete the entry under its old name, its only one.
    if (source) continue;
    update.bases.push_back({*version->origin, std::nullopt});
    for (const auto& [below, base] : beneath(tree.bases(), *version->origin))
      update.bases.push_back({below, std::nullopt});
  }
  return update;
}

// A checkpoint, and what has been committed since.
struct Target {
  Target(const Overlay& overlay, const OverlayWriter& writer, std::string_view name)
      : record(writer.checkpoint(name)),
        snapshot(overlay.snapshot(name)),
        renames(follow_host_renames(snapshot.tree())) {
    std::vector<CommitRecord> commits = writer.commits_since(name);
    has_commits = !commits.empty();
    if (has_commits) undone = std::move(commits.front().restaged);
    committed = latest_of(std::move(commits));
    if (!renames.empty()) snapshot = snapshot_like(snapshot, snapshot.tree().as_update(), renames);
  }

  // What it has in the stage class, on the host's present files.
  Differences staged(Store& store) const {
    Differences found = scan(snapshot);
    for (auto& [path, difference] : found) {
      if (difference.after) difference.after->id = NodeId{number_of(difference.after->id) | kEarlierInode};
    }
    add_undone(undone, found);
    catch_up(snapshot, record, committed, store, found);
    return found;
  }

  CheckpointRecord record;
  bool has_commits = false;
  Committed committed;
  std::vector<StoredDifference> undone;
  Snapshot snapshot;
  Update renames;
};

// Git's HEAD, index and refs go back only together, and with the objects that they name.
AbsolutePath with_its_repository(const Snapshot& present, const Snapshot& earlier, const AbsolutePath& path) {
  for (const Tree* tree : {&present.tree(), &earlier.tree()}) {
    for (const AbsolutePath& pin : tree->pins()) {
      if (pin.contains(path) && (tree->is_pinned(path) || (pin / "objects").contains(path))) return pin;
    }
  }
  return path;
}

// Gives `now` what `then` has at and beneath `top`, and the directories that lead there.
void restore_path(const Differences& then, const AbsolutePath& top, Differences& now) {
  const auto restore = [&](const AbsolutePath& path) {
    now.erase(path);
    if (const auto earlier = then.find(path); earlier != then.end()) now.insert(*earlier);
  };
  const auto later = beneath(now, top);
  now.erase(later.begin(), later.end());
  const auto earlier = beneath(then, top);
  now.insert(earlier.begin(), earlier.end());
  restore(top);

  const bool exists = now.contains(top) ? now.at(top).after.has_value() : host::try_stat(top).has_value();
  for (AbsolutePath above = top.parent(); exists && !above.is_root(); above = above.parent()) {
    const auto found = now.find(above);
    if (found == now.end() ? then.contains(above) && !then.at(above).was_directory()
                           : !found->second.is_directory())
      restore(above);
  }
}

std::vector<Change> changes_between(const Snapshot& earlier, const Snapshot& later) {
  return list_changes(later, differences_between(earlier, later));
}

// Gives the files that get other bytes the present time, in the order of their own. With their old times,
// `make` and git would take what was made of the later bytes for current.
void renew_times(const std::vector<Change>& changes, Differences& staged) {
  std::multimap<Time, Stat*> by_time;
  NodeId id = kFirstRenewed;
  for (const Change& change : changes) {
    if (change.kind != ChangeKind::modified || change.in_git || !S_ISREG(change.new_mode)) continue;
    if (!staged.contains(change.path)) {
      const std::optional<Stat> stat = host::try_stat(change.path);
      if (!stat || stat->has_other_names()) continue;
      staged[change.path] = {.before = Base{.stat = *stat, .reverted = true},
                             .after = Version{.id = take_next(id), .stat = *stat, .origin = change.path}};
    }
    std::optional<Version>& after = staged.at(change.path).after;
    if (after && !after->stat.has_other_names()) by_time.emplace(after->stat.modified, &after->stat);
  }
  for (const auto& [time, stat] : by_time) stat->modified = stat->changed = Time::now();
}

// The present state with the stage class, or some paths of it, as `target` has them.
Update rewound_state(OverlayWriter& writer, const Snapshot& present, const Target& target,
                     const std::vector<AbsolutePath>& paths) {
  Differences staged = target.staged(writer.store());
  if (!paths.empty()) {
    const Differences earlier = std::exchange(staged, scan(present));
    for (const AbsolutePath& path : paths)
      restore_path(earlier, with_its_repository(present, target.snapshot, path), staged);
    // A hidden file moves only with its directory, and that may be back in its place.
    std::erase_if(staged, [&](const auto& each) {
      const Difference& difference = each.second;
      return difference.hidden && difference.after && !staged.contains(*difference.after->origin);
    });
  }
  if (!paths.empty() || target.has_commits) detach_now(present, writer.store(), staged);
  if (!paths.empty())
    renew_times(changes_between(present, snapshot_like(present, restage(present, staged, host::stat))),
                staged);
  return restage(present, staged, host::stat);
}

std::vector<AbsolutePath> list_committed(const Target& target, const std::vector<AbsolutePath>& paths) {
  std::set<AbsolutePath> listed;
  for (const auto& each : target.committed) {
    const auto covers = [&](const AbsolutePath& named) { return named.contains(each.first); };
    if (each.second.listed && (paths.empty() || std::ranges::any_of(paths, covers)))
      listed.insert(git_directory_of(target.snapshot, each.first, false).value_or(each.first));
  }
  return {listed.begin(), listed.end()};
}

void require_changes(const RewindResult& result, std::string_view checkpoint, const AbsolutePath& path) {
  const auto is_within = [&](const AbsolutePath& each) { return path.contains(each); };
  if (std::ranges::any_of(result.changes, is_within, &Change::path)) return;
  if (std::ranges::any_of(result.committed, is_within)) {
    fail_usage(
        "{} has been committed since {}, and a rewind cannot take that back; `escrow undo` takes back the "
        "last commit",
        path.str(), checkpoint);
  }
  fail_usage("nothing has changed at {} since {}: `escrow diff --since {}` shows what has", path.str(),
             checkpoint, checkpoint);
}

}  // namespace

RewindResult rewind(Overlay& overlay, std::string_view checkpoint, const std::vector<AbsolutePath>& paths) {
  OverlayWriter writer(overlay);
  writer.pause();
  const Target target(overlay, writer, checkpoint);
  const Snapshot present = writer.snapshot();
  RewindResult result{.committed = list_committed(target, paths), .since = target.record.time};

  // A running command needs its scratch files.
  const bool stage_only = overlay.is_borrowed() || target.record.stage_only || !paths.empty();
  const auto save = [&] {
    OverlayWriter::Saved saved = writer.save_before_rewind(stage_only);
    result.undo = std::move(saved.name);
    result.made_undo = saved.is_new;
  };
  const auto replace = [&](const Update& state) {
    // A file that was renamed since may now have its content under both names.
    writer.store().freeze_below(writer.store().next());
    writer.replace(state, OverlayWriter::Discarded::keep, OverlayWriter::Others::keep);
  };

  if (stage_only) {
    const Update state = rewound_state(writer, present, target, paths);
    result.changes = changes_between(present, snapshot_like(present, state));
    for (const AbsolutePath& path : paths) require_changes(result, checkpoint, path);
    save();
    replace(state);
  } else {
    save();
    writer.return_to(checkpoint);
    if (target.has_commits || !target.renames.empty())
      replace(rewound_state(writer, writer.snapshot(), target, {}));
    result.changes = changes_between(present, writer.snapshot());
  }
  return result;
}

Snapshot snapshot_if_rewound(Overlay& overlay, std::string_view checkpoint) {
  OverlayWriter writer(overlay);
  const Snapshot present = writer.snapshot();
  const Snapshot rewound =
      snapshot_like(present, rewound_state(writer, present, Target(overlay, writer, checkpoint), {}));
  const CopiedRenames copied = copy_renamed_files(rewound, writer.store());
  return copied.state ? snapshot_like(present, *copied.state) : rewound;
}

}  // namespace escrow::fs
