#pragma once

#include <string_view>
#include <vector>

#include "fs/changes/change_set.h"
#include "fs/changes/difference.h"
#include "fs/git/place.h"

// A git directory is a database, so its files cannot be merged one by one. docs/commit.md has the rules.
namespace escrow::fs {

// Where the person has committed, pulled or switched since the pins last followed them.
std::vector<HostMove> find_host_moves(const Snapshot& snapshot);

// Changes the verdicts in each repository where the person has worked too, so that it stays sound and loses
// neither side's commits. Returns what happens to branches.
std::vector<BranchChange> settle_git_directories(const Snapshot& snapshot, Differences& differences,
                                                 std::string_view session);

}  // namespace escrow::fs
