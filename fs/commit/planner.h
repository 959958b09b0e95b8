#pragma once

#include "fs/commit/edit.h"
#include "fs/commit/plan.h"

namespace escrow::fs {

// Whether the path keeps its inode, and at most its mode changes.
bool stays_in_place(const Edit& edit);

// Groups edits into the fewest renames. What depends on prepared files is left for later: each step's
// `fresh`, the identity of new directories, and `contents`. Reads the disk and changes nothing.
Plan make_plan(const Edits& edits);

}  // namespace escrow::fs
