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
void drop_all(Layers& layers, const std::optional<Mark>& mark) {
  layers.journal.start_over(mark, kDiscarded);
  layers.sync();
  layers.load();
  try {
    layers.journal.replace_with(Journal::holding({}, layers.snapshot(kDiscarded)));
  } catch (const Error& error) {
    diagnose("the journal stays as long as it is: {}", error.what());
  }
}

void drop_some(Layers& layers, Differences& staying, const std::optional<Mark>& mark) {
  prune(staying);
  const std::map<ContentId, AbsolutePath> copies = detach(layers, staying, {});
  for (const auto& [id, source] : copies) {
    const Fd file = disk::open(source);
    disk::make_file(layers.store.path_of(id), {.source = file.get(), .durable = true});
  }
  layers.store.sync_names();
  std::optional<Journal::Snapshot> before;
  if (mark) before = {*mark, layers.tree.snapshot()};
  layers.journal.compact(restage(layers, staying, host::stat), before);
}

}  // namespace

DiscardResult discard(Overlay& overlay, const DiscardOptions& options) {
  const auto& [paths, keep, has_more, session] = options;
  Layers& layers = overlay.layers();
  Differences staying = survey(layers, session).differences;
  Differences chosen = select(layers, staying, paths, Purpose::discard);
  DiscardResult result{.changes = list_changes(layers, chosen).size()};
  result.kept =
      keep == Keep::dropped && (has_more || result.changes > 0 || !find_scratch_files(layers).empty());
  std::optional<Mark> mark;
  if (result.kept) mark = {std::string(kDiscarded), Time::now().seconds, layers.store.next()};

  if (!paths.empty()) {
    for (auto& [path, difference] : chosen) difference.drop();
    result.outdated = mark_reverted(layers, chosen, staying);
    if (keep == Keep::nothing) layers.journal.forget_mark(kDiscarded);
    drop_some(layers, staying, mark);
  } else if (keep == Keep::nothing) {
    layers.journal.clear();
  } else {
    drop_all(layers, mark);
  }
  layers.load();
  remove_unused_contents(layers);
  return result;
}

}  // namespace escrow::fs
