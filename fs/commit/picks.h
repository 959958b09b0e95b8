#pragma once

#include "fs/changes/difference.h"
#include "fs/commit/commit.h"
#include "fs/commit/transaction.h"

// How a commit carries out the `Picks` of a review.
namespace escrow::fs {

// Moves what is taken, dropped or revised out of `differences`. What is dropped comes out as moot, so that
// `undo` stages it again. Throws `UsageError` if a change cannot be parted from one with another fate.
Differences pick(const Snapshot& snapshot, Differences& differences, const Picks& picks);

// What stays staged of revised files, with contents in the store. One with a new base lacks its attributes
// until `stage_remainders`, which runs when the host has its new files.
Differences remainders_of(const Snapshot& snapshot, Store& store, const Differences& chosen,
                          const Picks& picks);
void stage_remainders(Differences& staying, Differences remainders, const Transaction::Examine& examine);

// Whether `current` is what a commit left staged of `original`, and the command has not written it since.
bool is_remainder(const Difference& current, const Difference& original);

}  // namespace escrow::fs
