#include "base/file.h"
#include "fs/changes/files_in_use.h"
#include "fs/changes/judge.h"
#include "fs/commit/commit.h"
#include "fs/commit/committed_since.h"
#include "fs/commit/picks.h"
#include "fs/commit/plan.h"
#include "fs/commit/restage.h"
#include "fs/commit/undo_record.h"
#include "fs/git/place.h"
#include "fs/overlay/codec.h"
#include "fs/overlay/host.h"
#include "fs/overlay/other_names.h"

namespace escrow::fs {
namespace {

// Keeps the inodes of the two sets of differences apart.
constexpr uint64_t kRestagedInode = uint64_t{1} << 62;

// Where the commit took one name of a file and left others, that name comes back as a link, not as a copy.
void relink(const Snapshot& snapshot, Differences& inverse) {
  std::set<uint64_t> sought;
  std::multimap<uint64_t, Version*> parted;
  for (auto& [path, difference] : inverse) {
    if (!difference.after || difference.after->origin || !difference.after->stat.has_other_names()) continue;
    sought.insert(difference.after->stat.inode);
    parted.emplace(difference.after->stat.inode, &*difference.after);
  }
  find_names(snapshot.lower().rules(), sought, [&](const AbsolutePath& path, const Stat& now) {
    for (auto [at, last] = parted.equal_range(now.inode); at != last; ++at) {
      Version& old = *at->second;
      if (old.origin || !is_same_inode(old.stat, now) || !old.stat.same_bytes(now)) continue;
      if (old.stat.mode != now.mode && !inverse.contains(path)) continue;
      old.origin = path;
      old.content = kNoContent;
      inverse.try_emplace(
          path, Difference{.before = Base{now, kNoContent, old.target}, .after = old, .synthetic = true});
    }
  });
}

// A pinned file or a reverted one, as the commit found it.
bool is_unchanged(const Difference& difference) {
  return difference.before && difference.after &&
         (difference.after->stat.same_version(difference.before->stat) ||
          (difference.is_reverted() && difference.is_reference()));
}

// Whether a pin that is later than the commit has more than the earlier one and what the commit wrote.
bool has_persons_work(const AbsolutePath& directory, const Differences& inverse, const Differences& restaged,
                      const Differences& current) {
  return std::ranges::any_of(beneath(current, directory), [&](const auto& each) {
    const auto& [path, later] = each;
    if (!later.pinned || !later.before || later.was_directory() || inverse.contains(path)) return false;
    const auto earlier = restaged.find(path);
    return earlier == restaged.end() || !earlier->second.before ||
           !earlier->second.before->stat.same_version(later.before->stat);
  });
}

// Where the session has pinned a git directory anew since the commit, that pin stays. What comes back may be
// older than it.
void keep_later_pins(const Tree& tree, const Differences& inverse, Differences& restaged,
                     Differences& current) {
  for (const AbsolutePath& directory : tree.pins()) {
    const auto earlier = restaged.find(directory);
    const auto later = current.find(directory);
    if (earlier == restaged.end() || later == current.end() || !earlier->second.before ||
        !earlier->second.before->pinned || !later->second.before) {
      continue;
    }
    later->second.before->mixed |=
        earlier->second.before->mixed || has_persons_work(directory, inverse, restaged, current);
    restaged.erase(earlier);
  }
  std::erase_if(restaged, [&](const auto& each) {
    return tree.is_pinned(each.first) && is_unchanged(each.second) && !each.second.is_directory();
  });
}

// An index goes back only with the branch that is checked out, which may be another since the commit.
void check_branches(const Snapshot& snapshot, const Differences& inverse, const Time& committed,
                    std::vector<Conflict>& conflicts) {
  std::set<AbsolutePath> repositories;
  for (const auto& [path, difference] : inverse) {
    const std::optional<GitPlace> place = git_place_of(snapshot, inverse, path);
    if (place && place->part != GitPart::setting) repositories.insert(place->repository);
  }
  for (const AbsolutePath& repository : repositories) {
    std::vector<AbsolutePath> directories = {repository};
    for (const host::Name& tree : host::list(repository / "worktrees"))
      directories.push_back(repository / "worktrees" / tree.name);
    for (const AbsolutePath& directory : directories) {
      if (host::try_stat(directory / "HEAD").value_or(Stat()).changed <= committed) continue;
      const std::string branch = host_head(directory).branch;
      const bool moves = !branch.empty() && inverse.contains((repository / "refs/heads").resolve(branch));
      if (moves != inverse.contains(directory / "index") && !inverse.contains(directory / "HEAD"))
        conflicts.push_back({directory / "HEAD", "you have switched branch since the commit"});
    }
  }
}

// Git appends to a reflog whenever the person switches branch, and that cannot be taken back.
void leave_grown_reflogs(const Snapshot& snapshot, Differences& inverse) {
  for (auto& [path, difference] : inverse) {
    if (difference.verdict != Verdict::conflict || path.name() == "stash") continue;
    const std::optional<GitPlace> place = git_place_of(snapshot, inverse, path);
    const bool is_reflog = place && (place->part == GitPart::ref_log || path.str().ends_with("/logs/HEAD"));
    if (is_reflog && difference.after) difference.settle(Verdict::moot);
  }
}

std::vector<Conflict> find_obstacles(const Snapshot& snapshot, const Differences& inverse,
                                     const Differences& restaged, const Differences& current) {
  std::vector<Conflict> conflicts;
  for (const auto& [path, difference] : inverse) {
    if (difference.verdict == Verdict::conflict)
      conflicts.push_back({path, difference.in_use && !difference.host_changed
                                     ? difference.conflict
                                     : "you have changed it since the commit"});
  }
  for (const auto& [path, difference] : current) {
    const bool is_implied = difference.is_directory() || difference.pinned || difference.is_reverted();
    if (difference.verdict == Verdict::same && is_implied) continue;
    // A live commit leaves the command its own HEAD and index, which the host never got.
    if (difference.verdict == Verdict::moot && !inverse.contains(path) &&
        git_directory_of(snapshot, path, false))
      continue;
    auto earlier = restaged.find(path);
    if (earlier != restaged.end() && is_unchanged(earlier->second)) earlier = restaged.end();
    const auto undone = inverse.find(path);
    // The session may have had its own ref all along where a commit made a branch.
    const bool is_independent = undone != inverse.end() && !undone->second.after && !difference.before;
    if ((undone != inverse.end() && !undone->second.synthetic && !is_independent) ||
        (earlier != restaged.end() && earlier->second.after && !earlier->second.is_directory())) {
      conflicts.push_back({path, "the session has changed it again: commit or discard that first"});
    }
  }
  return conflicts;
}

}  // namespace

std::optional<Time> last_commit(const AbsolutePath& directory) {
  bool is_empty = true;
  const Time time =
      visit_undo_record(nearly_real(directory), [&](UndoList, StoredDifference&) { is_empty = false; });
  return is_empty ? std::nullopt : std::optional(time);
}

UndoResult undo(Overlay& overlay, const Progress& progress) {
  OverlayWriter writer(overlay, Rewrite::in_place);
  writer.pause();
  const Snapshot snapshot = writer.snapshot();
  Differences inverse;
  Differences restaged;
  const Time committed = visit_undo_record(writer.directory(), [&](UndoList list, StoredDifference& each) {
    (list == UndoList::inverse ? inverse : restaged)[each.path] = {.before = std::move(each.before),
                                                                   .after = std::move(each.after),
                                                                   .hidden = each.hidden,
                                                                   .host_changed = each.host_changed};
  });
  if (inverse.empty() && restaged.empty()) fail("this session has no commit to undo");

  relink(snapshot, inverse);
  judge(snapshot, inverse, false, progress);
  reconcile(snapshot, inverse);
  contest_files_in_use(inverse);
  leave_grown_reflogs(snapshot, inverse);
  Differences current = survey(snapshot, "session", progress).differences;
  prune(current);
  std::erase_if(current, [&](const auto& each) {
    const auto whole = restaged.find(each.first);
    return whole != restaged.end() && is_remainder(each.second, whole->second);
  });
  keep_later_pins(snapshot.tree(), inverse, restaged, current);
  UndoResult result{find_obstacles(snapshot, inverse, restaged, current)};
  check_branches(snapshot, inverse, committed, result.conflicts);
  if (!result.conflicts.empty()) return result;
  result.restored = list_changes(snapshot, inverse).size();

  // A checkpoint that was made while the host had the commit rests on its files.
  const bool is_rested_on = writer.has_checkpoint_since(committed);
  const std::set<AbsolutePath> origins =
      is_rested_on ? writer.origins_of_renames(OverlayWriter::Others::keep) : std::set<AbsolutePath>();
  Transaction transaction{
      .edits = edits_for(snapshot, inverse), .keep_displaced = !origins.empty(), .keep_checkpoints = true};
  for (auto& [path, edit] : transaction.edits) {
    const auto staged = restaged.find(path);
    edit.has_unseen_edits =
        staged != restaged.end() &&
        (staged->second.host_changed || (staged->second.before && staged->second.before->unread));
  }
  transaction.sequel = [&](const Edits& edits, const Transaction::Examine& examine, const Touches&) {
    for (auto& [path, difference] : restaged) {
      if (difference.after) difference.after->id = NodeId{number_of(difference.after->id) | kRestagedInode};
      if (!difference.before || difference.host_changed) continue;
      // The host has the base again: as a new inode, or as the old one with a new time of change.
      const std::optional<Stat> now = examine(path);
      const Stat& base = difference.before->stat;
      if (!now || !(edits.contains(path) || (is_same_inode(base, *now) && base.same_bytes(*now)))) continue;
      const uint32_t mode = base.mode;
      difference.before->stat = *now;
      difference.before->stat.mode = mode;
    }
    CommitRecord record = {.is_undo = !edits.empty(),
                           .displaced = {displaced_at(origins, edits, snapshot.lower())}};
    for (const auto& [path, each] : restaged) {
      if (is_rested_on) record.restaged.push_back({path, each.before.unboxed(), each.after, each.hidden});
    }
    writer.note_commit(std::move(record));
    for (auto& [path, difference] : current) {
      if (difference.verdict == Verdict::same) {
        restaged.try_emplace(path, std::move(difference));
      } else {
        restaged[path] = std::move(difference);
      }
    }
    return Transaction::Sequel{restage(snapshot, restaged, examine), encode(UndoRecord())};
  };
  if (const auto overtaken = carry_out(writer, std::move(transaction), progress)) {
    return {{{*overtaken, "you changed it during the undo"}}};
  }
  return result;
}

}  // namespace escrow::fs
