#pragma once

#include "base/path.h"
#include "fs/overlay/snapshot.h"

namespace escrow::fs {

// Makes `directory`, which must not exist, an overlay that starts as `snapshot` and has no checkpoints. The
// contents are shared by hard links, frozen on both sides, so it costs by the number of staged files and not
// their size. Nothing is synced.
void clone_snapshot(const Snapshot& snapshot, const AbsolutePath& directory);

}  // namespace escrow::fs
