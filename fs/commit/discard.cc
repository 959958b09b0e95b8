#include "fs/changes/judge.h"
#include "fs/commit/commit.h"
#include "fs/commit/outdated.h"
#include "fs/commit/restage.h"
#include "fs/commit/selection.h"
#include "fs/commit/undo_record.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

using Discarded = OverlayWriter::Discarded;
using Others = OverlayWriter::Others;

void drop_some(OverlayWriter& writer, const Snapshot& snapshot, Differences& staying, Discarded discarded,
               Others others) {
  prune(staying);
  detach_now(snapshot, writer.store(), staying);
  writer.replace(restage(snapshot, staying, host::stat), discarded, others);
}

}  // namespace

DiscardResult discard(Overlay& overlay, const DiscardOptions& options) {
  const auto& [paths, keep, has_more, session] = options;
  OverlayWriter writer(overlay);
  writer.pause();
  const bool is_live = overlay.is_borrowed();  // a running command needs its scratch files
  const Snapshot snapshot = writer.snapshot();
  Differences staying = survey(snapshot, session).differences;
  Differences chosen = select(snapshot, staying, paths, Purpose::discard);
  DiscardResult result{.changes = list_changes(snapshot, chosen).size()};
  if (paths.empty() && !is_live) result.changes += find_covered_files(snapshot).size();
  result.kept = keep == Keep::dropped &&
                (has_more || result.changes > 0 || (!is_live && !find_scratch_files(snapshot).empty()));
  const Discarded discarded = result.kept             ? Discarded::renew
                              : keep == Keep::nothing ? Discarded::forget
                                                      : Discarded::keep;

  if (!paths.empty()) {
    for (auto& [path, difference] : chosen) difference.drop();
    result.outdated = mark_reverted(snapshot, chosen, staying);
    drop_some(writer, snapshot, staying, discarded,
              keep == Keep::nothing ? Others::forget_automatic : Others::keep);
  } else if (is_live) {
    drop_some(writer, snapshot, staying, discarded, Others::forget);
  } else {
    writer.clear(discarded);
  }
  remove_unused_contents(writer);
  return result;
}

}  // namespace escrow::fs
