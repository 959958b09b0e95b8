#pragma once

#include <vector>

#include "fs/changes/change_set.h"
#include "fs/changes/difference.h"

// A linked work tree is a folder, whose .git file names a record in the repository: worktrees/NAME. The
// record names the folder in return. The host must get both or neither. docs/commit.md has the rules.
namespace escrow::fs {

std::vector<NewWorkTree> find_new_work_trees(const Snapshot& snapshot, const Differences& differences);

// Settles the git directories, with the records of work trees as exceptions: a new one is applied whole if
// its folder is, and one whose folder the command could not see is never removed.
std::vector<BranchChange> settle_with_work_trees(const Snapshot& snapshot, Differences& differences,
                                                 std::string_view session);

// Keeps a record from landing without its folder: it goes back to `staying`, or is dropped with the folder.
void hold_back_records(const std::vector<NewWorkTree>& trees, Differences& chosen, Differences& staying);

// The record that the staged .git file at `path` names, if a commit writes it and it names the folder in
// return.
std::optional<AbsolutePath> new_record_of(const Snapshot& snapshot, const Differences& differences,
                                          const AbsolutePath& path);

}  // namespace escrow::fs
