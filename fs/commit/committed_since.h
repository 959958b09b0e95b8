#pragma once

#include <map>
#include <set>
#include <vector>

#include "fs/changes/difference.h"
#include "fs/commit/commit.h"
#include "fs/commit/edit.h"

// A checkpoint's changes rest on the host's files as they were then. These tell it of the commits since.
namespace escrow::fs {

// `edits` came from `chosen` and are carried out; `applied` lists them.
CommitRecord record_of_commit(const Differences& chosen, const Edits& edits,
                              const std::vector<Change>& applied, const std::optional<Picks>& picks);

// What `edits`, which are carried out, found at `origins` and beneath them. Masked and hidden bytes are left
// out.
std::vector<DisplacedEntry> displaced_at(const std::set<AbsolutePath>& origins, const Edits& edits,
                                         const Lower& lower);

// What the latest commit of each path did to it.
using Committed = std::map<AbsolutePath, CommittedPath>;
Committed latest_of(std::vector<CommitRecord> commits);

// A checkpoint made between a commit and its undo rests on that commit. This stages it again beneath
// `staged`.
void add_undone(std::vector<StoredDifference> restaged, Differences& staged);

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
