#include "fs/overlay/clone.h"

#include "base/error.h"
#include "base/storage.h"
#include "fs/overlay/history.h"
#include "fs/overlay/journal.h"

namespace escrow::fs {

void clone_snapshot(const Snapshot& snapshot, const AbsolutePath& directory) {
  const Store store(directory / "contents", true);
  Journal journal(directory / "journal", true);
  journal.load([](const Update&) {});
  const Update state = snapshot.tree().as_update();
  for_each_content(state, [&](ContentId id) {
    if (id == kNoContent) return;
    const AbsolutePath from = snapshot.store().path_of(id);
    const AbsolutePath to = store.path_of(id);
    if (storage::link(from, to) < 0 && errno != EEXIST) fail_errno("cannot link {}", from.str());
  });
  journal.append(freeze_frame(snapshot.store().next()) + state_frame(state));
}

}  // namespace escrow::fs
