#pragma once

#include "fs/overlay/handover.h"
#include "fs/overlay/tree.h"

namespace escrow::fs {

struct OverlayState;

// Gives a mounted overlay the staged state of `next`, whose node numbers mean nothing to the kernel. A node
// that stands for the same file in both keeps its number, its open handles and the inode number that the
// command sees. Any other loses its names, as if another file had been renamed over it. Adds what the kernel
// must forget to the state's invalidations. Writes nothing.
void adopt(OverlayState& state, Tree next, Rewrite rewrite);

}  // namespace escrow::fs
