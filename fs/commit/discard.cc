#include "base/diagnostics.h"
#include "base/error.h"
#include "fs/changes/judge.h"
#include "fs/commit/commit.h"
#include "fs/commit/outdated.h"
#include "fs/commit/restage.h"
#include "fs/commit/selection.h"
#include "fs/commit/undo_record.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

// By appending, which takes next to no room.
void drop_all(OverlayState& state, const std::optional<Mark>& mark) {
  state.journal.start_over(mark, kDiscarded);
  state.sync();
  state.load();
  try {
    state.journal.replace_with(Journal::holding({}, state.snapshot(kDiscarded)));
  } catch (const Error& error) {
    diagnose("the journal stays as long as it is: {}", error.what());
  }
}

void drop_some(OverlayState& state, Differences& staying, const std::optional<Mark>& mark) {
  prune(staying);
  const std::map<ContentId, AbsolutePath> copies = detach(state, staying, {});
  for (const auto& [id, source] : copies) {
    const Fd file = disk::open(source);
    disk::make_file(state.store.path_of(id), {.source = file.get(), .durable = true});
  }
  state.store.sync_names();
  std::optional<Journal::Snapshot> before;
  if (mark) before = {*mark, state.tree.snapshot()};
  state.journal.compact(restage(state, staying, host::stat), before);
}

}  // namespace

DiscardResult discard(Overlay& overlay, const DiscardOptions& options) {
  const auto& [paths, keep, has_more, session] = options;
  OverlayState& state = overlay.state();
  Differences staying = survey(state, session).differences;
  Differences chosen = select(state, staying, paths, Purpose::discard);
  DiscardResult result{.changes = list_changes(state, chosen).size()};
  result.kept =
      keep == Keep::dropped && (has_more || result.changes > 0 || !find_scratch_files(state).empty());
  std::optional<Mark> mark;
  if (result.kept) mark = {std::string(kDiscarded), Time::now().seconds, state.store.next()};

  if (!paths.empty()) {
    for (auto& [path, difference] : chosen) difference.drop();
    result.outdated = mark_reverted(state, chosen, staying);
    if (keep == Keep::nothing) state.journal.forget_mark(kDiscarded);
    drop_some(state, staying, mark);
  } else if (keep == Keep::nothing) {
    state.journal.clear();
  } else {
    drop_all(state, mark);
  }
  state.load();
  remove_unused_contents(state);
  return result;
}

}  // namespace escrow::fs
