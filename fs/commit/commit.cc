#include "fs/commit/commit.h"

#include <algorithm>

#include "fs/changes/git_work_trees.h"
#include "fs/changes/inspection.h"
#include "fs/changes/masked_files.h"
#include "fs/changes/merge.h"
#include "fs/changes/sides.h"
#include "fs/commit/picks.h"
#include "fs/commit/restage.h"
#include "fs/commit/selection.h"
#include "fs/commit/undo_record.h"
#include "fs/overlay/codec.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

// Drops a staged change, and those that make no sense without it.
void yield(Differences& differences, const AbsolutePath& path) {
  const auto found = differences.find(path);
  if (found == differences.end() || !found->second.live()) return;
  Difference& difference = found->second;
  difference.settle(Verdict::moot);
  if (difference.from) yield(differences, *difference.from);
  if (difference.to) yield(differences, *difference.to);
  if (difference.is_directory() && !difference.host_is_directory()) {
    for (const auto& [below, inner] : beneath(differences, path)) yield(differences, below);
  }
  // A file that was to move here has nowhere to go, so it stays where it is.
  if (difference.is_reference() && !difference.from) yield(differences, *difference.after->origin);
  const auto parent = differences.find(path.parent());
  if (difference.host && parent != differences.end() && !parent->second.is_directory())
    yield(differences, parent->first);
}

// Sorts the conflicts into those that `choice` settles and those that stop the commit.
void settle(const Layers& layers, Differences& differences, OnConflict choice, CommitResult& result) {
  for (auto& [path, difference] : differences) {
    if (difference.verdict != Verdict::conflict) continue;
    const bool forceable = !difference.unforceable;
    if (choice == OnConflict::mine && !difference.inseparable) {
      yield(differences, path);
      result.settled.push_back({path, "stays as you have it"});
    } else if (choice == OnConflict::agent && forceable) {
      result.settled.push_back({path, "as the agent left it; `escrow undo` brings yours back"});
    } else if (auto marked = choice == OnConflict::markers && forceable && !difference.inseparable
                                 ? merge_sides(layers, path, difference, true)
                                 : std::nullopt) {
      difference.bytes = std::move(marked);
      result.settled.push_back({path, "has both versions, between conflict markers"});
    } else {
      result.conflicts.push_back({path, difference.conflict});
    }
  }
  if (!result.conflicts.empty()) return;
  // No choice trades a credential for its placeholder.
  for (auto& [path, reason] : find_lost_credentials(layers, differences))
    result.conflicts.push_back({path, std::move(reason)});
}

// A directory that is listed only because its contents stay behind has nothing to measure.
void copy_measures(const std::vector<Change>& measured, std::vector<Change>& changes) {
  const auto measures = [](auto& each) {
    return std::tie(each.ignored, each.binary, each.lines_added, each.lines_removed, each.checkout);
  };
  for (Change& change : changes) {
    const auto found = std::ranges::lower_bound(measured, change.path, {}, &Change::path);
    if (found != measured.end() && found->path == change.path) measures(change) = measures(*found);
  }
}

// Of a file that was taken in part, that part alone counts.
void measure_revisions(const Layers& layers, const Differences& chosen, const Picks& picks,
                       std::vector<Change>& changes) {
  for (Change& change : changes) {
    const auto revised = picks.revised.find(change.path);
    if (revised == picks.revised.end() || !revised->second.taken) continue;
    const LineCounts counts = count_lines(side_on_host(layers, change.path, chosen.at(change.path)),
                                          {change.new_mode, Fd(), *revised->second.taken});
    change.lines_added = counts.added;
    change.lines_removed = counts.removed;
  }
}

// Those of the repositories that were chosen.
void add_branches(CommitResult& result, const Survey& found, const Differences& chosen) {
  for (const BranchChange& branch : found.branches) {
    const auto live = [](const auto& each) { return each.second.live(); };
    if (std::ranges::any_of(beneath(found.differences, branch.repository / "refs"), live)) continue;
    if (std::ranges::none_of(beneath(chosen, branch.repository), live)) continue;
    result.branches.push_back(branch);
  }
}

}  // namespace

CommitResult commit(Overlay& overlay, Inspection& inspection, const CommitOptions& options) {
  Layers& layers = overlay.layers();
  Survey found = inspection.take_survey();
  Differences chosen = options.picks ? pick(layers, found.differences, *options.picks)
                                     : select(layers, found.differences, options.paths, Purpose::commit);
  Differences& staying = found.differences;
  hold_back_records(inspection.set().work_trees, chosen, staying);

  CommitResult result{.applied = list_changes(layers, chosen),
                      .remaining = list_changes(layers, staying).size()};
  const size_t staged = result.applied.size() + result.remaining;
  const bool approved = !options.approve || options.approve(result.applied);
  settle(layers, chosen, options.on_conflict, result);
  if (!approved || !result.conflicts.empty())
    return {.conflicts = std::move(result.conflicts), .remaining = staged};
  std::erase_if(result.applied, [&](const Change& change) { return !chosen.at(change.path).live(); });
  copy_measures(inspection.set().changes, result.applied);
  if (options.picks) measure_revisions(layers, chosen, *options.picks, result.applied);
  add_branches(result, found, chosen);
  if (options.dry_run || chosen.empty()) return result;

  Transaction transaction{.edits = edits_for(layers, chosen)};
  prune(staying);
  transaction.copies = detach(layers, staying, chosen);
  Differences remainders = options.picks ? remainders_of(layers, chosen, *options.picks) : Differences();
  result.remaining += remainders.size();
  transaction.sequel = [&](const Edits& edits, const Transaction::Examine& examine) {
    // A commit of nothing leaves the one before it to be undone.
    std::string undo = edits.empty() && result.settled.empty() && !options.picks
                           ? encode(read_undo_record(layers.directory))
                           : encoded_undo_record(layers, std::move(chosen), edits);
    stage_remainders(staying, std::move(remainders), examine);
    return Transaction::Sequel{restage(layers, staying, examine), std::move(undo)};
  };
  if (const auto overtaken = carry_out(layers, std::move(transaction), options.progress)) {
    return {.conflicts = {{*overtaken, "you changed it during the commit"}}, .remaining = staged};
  }
  return result;
}

size_t discard(Overlay& overlay, const std::vector<AbsolutePath>& paths) {
  Layers& layers = overlay.layers();
  Differences staying = survey(layers).differences;
  const Differences chosen = select(layers, staying, paths, Purpose::discard);
  if (paths.empty()) {
    layers.journal.clear();
  } else {
    prune(staying);
    for (const auto& [id, source] : detach(layers, staying, {})) {
      const Fd file = disk::open(source);
      disk::make_file(layers.store.path_of(id), {.source = file.get(), .durable = true});
    }
    layers.journal.compact(restage(layers, staying, host::stat));
  }
  layers.load();
  remove_unused_contents(layers);
  return list_changes(layers, chosen).size();
}

}  // namespace escrow::fs
