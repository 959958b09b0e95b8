#pragma once

#include <vector>

#include "fs/changes/difference.h"
#include "fs/commit/commit.h"

namespace escrow::fs {

enum class Purpose { commit, discard };

// Whether a path means what is beneath it too, and git's data means that repository's hooks and settings.
enum class Reach { beneath, alone };

// Moves the differences at and beneath `paths` out of `differences`, with those that they cannot be parted
// from: the other end of a rename, the directories that they need or leave empty, the rest of a git
// directory. No paths means all. Throws `UsageError` for a path with no change.
Differences select(const Snapshot& snapshot, Differences& differences, const std::vector<AbsolutePath>& paths,
                   Purpose purpose, Reach reach = Reach::beneath);

// Moves what a running command is at work on from `chosen` back to `staying`, with what cannot be parted from
// it: each file that is open for writing, and each git directory that has a lock in it. Returns those.
std::vector<Conflict> withhold_busy(const Snapshot& snapshot, Differences& chosen, Differences& staying);

}  // namespace escrow::fs
