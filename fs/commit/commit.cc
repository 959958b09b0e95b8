#include "fs/commit/commit.h"

#include <algorithm>

#include "fs/changes/inspection.h"
#include "fs/changes/masked_files.h"
#include "fs/changes/merge.h"
#include "fs/changes/sides.h"
#include "fs/commit/committed_since.h"
#include "fs/commit/outdated.h"
#include "fs/commit/picks.h"
#include "fs/commit/rebase.h"
#include "fs/commit/restage.h"
#include "fs/commit/selection.h"
#include "fs/commit/undo_record.h"
#include "fs/git/work_trees.h"
#include "fs/overlay/codec.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

// Drops a staged change, and those that make no sense without it.
void yield(Differences& differences, const AbsolutePath& path) {
  const auto found = differences.find(path);
  if (found == differences.end() || !found->second.live()) return;
  Difference& difference = found->second;
  difference.drop();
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

// What comes of a conflict that is settled for the staged version.
std::string_view how_it_lands(const Differences& differences, const Difference& difference) {
  const auto heir = difference.to ? differences.find(*difference.to) : differences.end();
  const Difference& landing = heir != differences.end() ? heir->second : difference;
  const auto source = landing.is_reference() ? differences.find(*landing.after->origin) : differences.end();
  if (source != differences.end() && source->second.host_changed)
    return "has your edit in it, with the agent's name and mode";
  if (landing.bytes)
    return "has your edits, and the agent's where they clashed; `escrow undo` brings yours back";
  return "as the agent left it; `escrow undo` brings yours back";
}

// Sorts the conflicts into those that `choice` settles and those that stop the commit.
void settle(const Snapshot& snapshot, Differences& differences, OnConflict choice, CommitResult& result) {
  const bool is_marked = choice == OnConflict::markers;
  for (auto& [path, difference] : differences) {
    if (difference.verdict != Verdict::conflict) continue;
    const bool forceable = !difference.unforceable;
    if (choice == OnConflict::mine && difference.xattr_clash && difference.is_directory()) {
      // All that it holds would go with the directory, so only the attributes give way.
      difference.after->xattrs.yield_to(difference.after->origin.value_or(path));
      result.settled.push_back({path, "keeps your attributes"});
    } else if (choice == OnConflict::mine && !difference.inseparable) {
      yield(differences, path);
      result.settled.push_back({path, "stays as you have it"});
    } else if (choice == OnConflict::agent && forceable) {
      result.settled.push_back({path, std::string(how_it_lands(differences, difference))});
    } else if (auto marked =
                   (is_marked || choice == OnConflict::both) && forceable && !difference.inseparable &&
                           !difference.in_use && !difference.xattr_clash
                       ? merge_sides(snapshot, path, difference, is_marked ? Clashes::mark : Clashes::both)
                       : std::nullopt) {
      difference.bytes = std::move(marked);
      result.settled.push_back({path, is_marked ? "has both versions, between conflict markers"
                                                : "has your lines and then the agent's, where they clashed"});
    } else {
      result.conflicts.push_back({path, difference.conflict});
    }
  }
  if (!result.conflicts.empty()) return;
  // No choice trades a credential for its placeholder.
  for (auto& [path, reason] : find_lost_credentials(snapshot, differences))
    result.conflicts.push_back({path, std::move(reason)});
}

// A directory that is listed only because its contents stay behind has nothing to measure.
void copy_measures(const std::vector<Change>& measured, std::vector<Change>& changes) {
  const auto measures = [](auto& each) {
    return std::tie(each.ignored, each.binary, each.lines_added, each.lines_removed, each.checkout,
                    each.cache);
  };
  for (Change& change : changes) {
    const auto found = std::ranges::lower_bound(measured, change.path, {}, &Change::path);
    if (found != measured.end() && found->path == change.path) measures(change) = measures(*found);
  }
}

// Of a file that was taken in part, that part alone counts.
void measure_revisions(const Snapshot& snapshot, const Differences& chosen, const Picks& picks,
                       std::vector<Change>& changes) {
  for (Change& change : changes) {
    const auto revised = picks.revised.find(change.path);
    if (revised == picks.revised.end() || !revised->second.taken) continue;
    const LineCounts counts = count_lines(side_on_host(snapshot, change.path, chosen.at(change.path)),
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
  OverlayWriter writer(overlay, Rewrite::in_place);
  const bool is_live = overlay.is_borrowed();
  const Snapshot& snapshot = inspection.snapshot();
  Survey found = inspection.take_survey();
  Differences chosen = options.choose  ? options.choose(found.differences)
                       : options.picks ? pick(snapshot, found.differences, *options.picks)
                                       : select(snapshot, found.differences, options.paths, Purpose::commit);
  Differences& staying = found.differences;
  std::vector<Conflict> withheld =
      is_live ? withhold_busy(snapshot, chosen, staying) : std::vector<Conflict>();
  hold_back_records(inspection.set().work_trees, chosen, staying);

  CommitResult result{.applied = list_changes(snapshot, chosen),
                      .withheld = std::move(withheld),
                      .remaining = list_changes(snapshot, staying).size()};
  const size_t staged = result.applied.size() + result.remaining;
  const bool approved = !options.approve || options.approve(result.applied);
  settle(snapshot, chosen, options.on_conflict, result);
  if (!approved || !result.conflicts.empty())
    return {.conflicts = std::move(result.conflicts), .remaining = staged};
  std::erase_if(result.applied, [&](const Change& change) { return !chosen.at(change.path).live(); });
  copy_measures(inspection.set().changes, result.applied);
  if (options.picks) measure_revisions(snapshot, chosen, *options.picks, result.applied);
  add_branches(result, found, chosen);
  result.dropped_some = !result.settled.empty() || (options.picks && !options.picks->revised.empty()) ||
                        std::ranges::any_of(chosen, [](const auto& each) { return each.second.dropped; });
  result.outdated = find_outdated(snapshot, chosen, staying, result.applied, options);
  if (options.dry_run || chosen.empty()) return result;

  Transaction transaction{.edits = edits_for(snapshot, chosen)};
  for (const auto& [path, touched] : result.outdated) {
    if (touched) transaction.touched.push_back(path);
  }
  mark_reverted(snapshot, chosen, staying);
  prune(staying);
  transaction.copies = detach(snapshot, writer.store(), staying, chosen);
  Differences remainders =
      options.picks ? remainders_of(snapshot, writer.store(), chosen, *options.picks) : Differences();
  result.remaining += remainders.size();
  transaction.keep_checkpoints = is_live || !options.paths.empty() || result.remaining > 0;
  const std::set<AbsolutePath> origins = writer.origins_of_renames(
      transaction.keep_checkpoints ? OverlayWriter::Others::keep : OverlayWriter::Others::forget);
  Snapshot latest = snapshot;
  StagedOverTime staged_over_time;
  if (is_live) {
    staged_over_time.earlier = scan(snapshot);
    staged_over_time.kept = find_own_checkouts(snapshot, chosen);
    transaction.on_pause = [&] {
      latest = writer.snapshot();
      staged_over_time.later = scan(latest);
    };
  }
  transaction.sequel = [&](const Edits& edits, const Transaction::Examine& examine, const Touches& touches) {
    for (auto& [path, difference] : chosen) {
      if (difference.before) touches.update(*difference.before);
    }
    stage_remainders(staying, std::move(remainders), examine);
    rebase(staged_over_time, chosen, edits, staying);
    CommitRecord record = record_of_commit(chosen, edits, result.applied, options.picks);
    record.displaced = {displaced_at(origins, edits, snapshot.lower())};
    writer.note_commit(std::move(record));
    // A commit of nothing leaves the one before it to be undone.
    std::string undo = edits.empty() && result.settled.empty() && !options.picks
                           ? encode(read_undo_record(writer.directory()))
                           : encoded_undo_record(snapshot, std::move(chosen), edits);
    return Transaction::Sequel{restage(latest, staying, examine), std::move(undo)};
  };
  if (const auto overtaken = carry_out(writer, std::move(transaction), options.progress)) {
    return {.conflicts = {{*overtaken, "you changed it during the commit"}}, .remaining = staged};
  }
  return result;
}

}  // namespace escrow::fs
