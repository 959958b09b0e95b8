#pragma once

#include <map>
#include <vector>

#include "fs/changes/difference.h"
#include "fs/commit/commit.h"
#include "fs/commit/edit.h"

// A checkpoint's changes rest on the host's files as they were then. These tell it of the commits since.
namespace escrow::fs {

// `edits` came from `chosen` and are carried out; `applied` lists them.
CommitRecord record_of_commit(const Differences& chosen, const Edits& edits,
                              const std::vector<Change>& applied, const std::optional<Picks>& picks);

// What the latest commit of each path did to it.
using Committed = std::map<AbsolutePath, CommittedPath>;
Committed latest_of(std::vector<CommitRecord> commits);

// Puts `staged`, which is the `scan` of a checkpoint, on the host's present files:
//
// - What was committed as the checkpoint has it is no longer staged.
// - Where an older version was committed, that is the new base.
// - Where a later version was committed, it stays if the checkpoint is automatic. Any other keeps its own
//   version on the old base, and so merges or conflicts.
//
// New bases get their contents in `store`.
void catch_up(const Snapshot& snapshot, const CheckpointRecord& checkpoint, const Committed& committed,
              Store& store, Differences& staged);

}  // namespace escrow::fs
