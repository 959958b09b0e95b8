#pragma once

#include <vector>

#include "fs/overlay/tree.h"

// What the command has only renamed is the host's file at the old path, its origin. So is all that a renamed
// directory holds. A later commit can move such a file or replace it, and records what it has displaced.
namespace escrow::fs {

// The update that lets a checkpoint's renames show what they showed before these commits, oldest first.
Update follow_displaced(const Tree& checkpoint, const std::vector<CommitRecord>& commits);

}  // namespace escrow::fs
