#pragma once

#include <cstdint>

#include "base/fd.h"
#include "fs/overlay/overlay.h"
#include "fs/overlay/snapshot.h"

// How the process that serves an overlay passes its snapshots to another.
namespace escrow::fs {

// Differs whenever what is staged beneath `directory` does. It reads no file and freezes nothing.
uint64_t staged_digest(Overlay& served, const AbsolutePath& directory);

// A file in memory that holds the snapshot's tree. The contents last as long as the sender keeps `snapshot`.
Fd write_snapshot(const Snapshot& snapshot);

// `reader` is the same overlay, opened in this process.
Snapshot read_snapshot(int file, const Overlay& reader);

}  // namespace escrow::fs
