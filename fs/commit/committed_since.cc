#include "fs/commit/committed_since.h"

#include <algorithm>
#include <set>
#include <utility>

#include "fs/commit/undo_record.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

enum class Outcome { keep, unstage, rebase };

Outcome outcome_for(const CheckpointRecord& checkpoint, const Difference& difference,
                    const CommittedPath& commit, const std::optional<Stat>& host) {
  const std::optional<Version>& after = difference.after;
  if (commit.in_part) return Outcome::keep;
  if (!commit.changed)
    return !after || checkpoint.automatic ? Outcome::unstage : host ? Outcome::keep : Outcome::rebase;
  if (after && after->stat.changed == *commit.changed) return Outcome::unstage;
  // A directory's time of change follows its entries.
  if (difference.is_directory() && host && host->mode == after->stat.mode) return Outcome::unstage;
  if (*commit.changed > checkpoint.time) return checkpoint.automatic ? Outcome::unstage : Outcome::keep;
  return host && host->version() == commit.host_version ? Outcome::rebase : Outcome::keep;
}

Base base_on_host(const Snapshot& snapshot, Store& store, const AbsolutePath& path, const Stat& stat,
                  bool is_pinned) {
  Base base{.stat = stat, .target = stat.is_symlink() ? host::read_link(path) : ""};
  const Fd file =
      stat.is_regular() && (is_pinned || stat.size <= kLargestMerge) ? open_shown(snapshot, path) : Fd();
  if (file && (is_pinned || !is_binary_file(file.get())))
    base.content = store.copy_of(file.get(), kWholeFile).id;
  return base;
}

// A pinned file stays staged in any case. It goes over what a commit wrote only if the command had got at
// least that far with it, and the person has not touched it since.
Outcome outcome_for_pinned(const Difference& difference, const CommittedPath& commit,
                           const std::optional<Stat>& host) {
  const bool follows = difference.after && difference.after->stat.is_regular() && commit.changed &&
                       difference.after->stat.changed >= *commit.changed;
  return follows && host && host->version() == commit.host_version ? Outcome::rebase : Outcome::keep;
}

// Git's HEAD, index and refs are pinned together, so they give way to a commit together or not at all.
bool gives_way(const CheckpointRecord& checkpoint, const Committed& committed, const Differences& staged,
               const AbsolutePath& git_directory) {
  std::optional<Time> latest;
  for (const auto& [path, commit] : beneath(committed, git_directory))
    latest = std::max(latest, commit.changed);
  if (!latest) return false;
  if (*latest > checkpoint.time) return checkpoint.automatic;
  return std::ranges::none_of(beneath(staged, git_directory), [&](const auto& each) {
    const Difference& own = each.second;
    return own.pinned && own.after && !own.is_directory() && own.after->stat.changed > *latest &&
           !(own.before && own.after->stat.same_version(own.before->stat));
  });
}

}  // namespace

CommitRecord record_of_commit(const Differences& chosen, const Edits& edits,
                              const std::vector<Change>& applied, const std::optional<Picks>& picks) {
  std::set<AbsolutePath> sources;
  for (const Change& change : applied) {
    if (change.from) sources.insert(*change.from);
  }
  CommitRecord record;
  record.paths.reserve(edits.size());
  for (const auto& [path, edit] : edits) {
    const Difference& difference = chosen.at(path);
    if (difference.synthetic) continue;
    record.paths.push_back(
        {.path = path,
         .changed = difference.after ? std::optional(difference.after->stat.changed) : std::nullopt,
         .host_version = edit.result && !difference.bytes ? edit.result->version() : 0,
         .in_part = picks && picks->revised.contains(path),
         .listed = sources.contains(path) || std::ranges::binary_search(applied, path, {}, &Change::path)});
  }
  return record;
}

std::vector<DisplacedEntry> displaced_at(const std::set<AbsolutePath>& origins, const Edits& edits,
                                         const Lower& lower) {
  std::vector<DisplacedEntry> displaced;
  const auto add = [&](const AbsolutePath& path, const Edit& edit) {
    std::optional<Version> old = edit.old ? std::optional(displaced_version(path, edit)) : std::nullopt;
    const bool is_masked = old && !old->origin && lower.rules().masks(path);
    if (is_masked && edit.fresh) return;  // the new file stands in for it, and may have the same real values
    if (old && (is_masked || (!old->origin && old->refers_to_host()) ||
                lower.class_of(path, old->stat.is_directory()) != rules::FileClass::stage)) {
      old.reset();
    }
    displaced.push_back({path, std::move(old)});
  };
  for (const AbsolutePath& origin : origins) {
    AbsolutePath above = origin.parent();
    while (!above.is_root() && !origins.contains(above)) above = above.parent();
    if (!above.is_root()) continue;
    if (const auto own = edits.find(origin); own != edits.end()) add(origin, own->second);
    for (const auto& [path, edit] : beneath(edits, origin)) add(path, edit);
  }
  return displaced;
}

void add_undone(std::vector<StoredDifference> restaged, Differences& staged) {
  // What a renamed directory held has no difference of its own once the host lacks it.
  const auto is_under_own_directory = [&](AbsolutePath path) {
    while (!path.is_root()) {
      path = path.parent();
      const auto above = staged.find(path);
      if (above != staged.end() && !(above->second.is_directory() && above->second.after->origin == path))
        return true;
    }
    return false;
  };
  for (StoredDifference& undone : restaged) {
    if (!staged.contains(undone.path) && is_under_own_directory(undone.path)) undone.after.reset();
  }
  for (StoredDifference& undone : restaged) {
    const auto own =
        staged.try_emplace(undone.path, Difference{.after = undone.after, .hidden = undone.hidden}).first;
    Difference& difference = own->second;
    // The checkpoint has changed no more than the mode or the time of the file that the commit made.
    if (difference.is_reference() && difference.after->origin == undone.path && undone.after) {
      Version& version = *difference.after;
      std::tie(version.origin, version.content) = std::tie(undone.after->origin, undone.after->content);
    }
    // A file that the undo moved back got a new time of change after this was recorded.
    const std::optional<Stat> now = undone.before ? host::try_stat(undone.path) : std::nullopt;
    if (now && now->same_file(undone.before->stat) && now->same_bytes(undone.before->stat))
      undone.before->stat.changed = now->changed;
    if (undone.before && difference.before) undone.before->pinned |= difference.before->pinned;
    difference.before = std::move(undone.before);
    if (!difference.before && !difference.after) staged.erase(own);
  }
}

Committed latest_of(std::vector<CommitRecord> commits) {
  Committed committed;
  for (CommitRecord& commit : commits) {
    for (CommittedPath& each : commit.paths) {
      CommittedPath& latest = committed[each.path];
      latest = std::move(each);
    }
  }
  return committed;
}

void catch_up(const Snapshot& snapshot, const CheckpointRecord& checkpoint, const Committed& committed,
              Store& store, Differences& staged) {
  for (const AbsolutePath& pin : snapshot.tree().pins()) {
    if (!gives_way(checkpoint, committed, staged, pin)) continue;
    std::erase_if(staged, [&](const auto& each) { return each.second.pinned && pin.contains(each.first); });
  }
  for (const auto& [path, commit] : committed) {
    const auto found = staged.find(path);
    if (found == staged.end()) continue;
    const bool is_pinned = found->second.pinned;
    const std::optional<Stat> host = host::try_stat(path);
    const Outcome outcome = is_pinned ? outcome_for_pinned(found->second, commit, host)
                                      : outcome_for(checkpoint, found->second, commit, host);
    if (outcome == Outcome::unstage) {
      staged.erase(found);
    } else if (outcome == Outcome::rebase) {
      found->second.before =
          host ? Boxed(base_on_host(snapshot, store, path, *host, is_pinned)) : Boxed<Base>();
    }
  }
}

}  // namespace escrow::fs
