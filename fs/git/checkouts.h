#pragma once

#include <vector>

#include "fs/changes/change_set.h"
#include "fs/changes/difference.h"

namespace escrow::fs {

// Sets `Change::checkout` for the new files of each work tree that the command added. The command writes
// that work tree's index, so a file is unchanged only if it matches it and the host has its blob already.
void mark_checkouts(const Snapshot& snapshot, const Differences& differences,
                    const std::vector<NewWorkTree>& trees, std::vector<Change>& changes);

}  // namespace escrow::fs
