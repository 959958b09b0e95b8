#pragma once

#include <string_view>

#include "fs/changes/change_set.h"
#include "fs/changes/difference.h"

namespace escrow::fs {

// Compares each difference with the host as it is now, and gives it a verdict. Adds what the person has put
// in a directory that is to go. Without `merging`, edits by both sides always conflict.
void judge(const Snapshot& snapshot, Differences& differences, bool merging, const Progress& progress);

// Makes verdicts agree along each path: a file needs its directory, and a directory cannot go while anything
// stays in it. Pairs the ends of renames. Call it after `judge`.
void reconcile(const Snapshot& snapshot, Differences& differences);

// All that is known of a session's changes.
struct Survey {
  Differences differences;
  std::vector<BranchChange> branches;
};

// Scans, judges, settles git's directories and reconciles. `session` names refs/escrow/SESSION/.
Survey survey(const Snapshot& snapshot, std::string_view session = "session", const Progress& progress = {});

// The differences as a person sees them, without line counts and ignore rules.
std::vector<Change> list_changes(const Snapshot& snapshot, const Differences& differences);

}  // namespace escrow::fs
