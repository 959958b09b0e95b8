#pragma once

#include <vector>

#include "fs/changes/difference.h"

namespace escrow::fs {

enum class Purpose { commit, discard };

// Whether a path means what is beneath it too, and git's data means that repository's hooks and settings.
enum class Reach { beneath, alone };

// Moves the differences at and beneath `paths` out of `differences`, with those that they cannot be parted
// from: the other end of a rename, the directories that they need or leave empty, the rest of a git
// directory. No paths means all. Throws `UsageError` for a path with no change.
Differences select(const Snapshot& snapshot, Differences& differences, const std::vector<AbsolutePath>& paths,
                   Purpose purpose, Reach reach = Reach::beneath);

}  // namespace escrow::fs
