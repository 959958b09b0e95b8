#pragma once

#include <map>

#include "fs/commit/committed_since.h"

// What a checkpoint has only renamed is the host's file at the old path, its origin. So is all that a renamed
// directory holds. A commit since the checkpoint may have moved those files, or put others in their place.
namespace escrow::fs {

// The update that makes a renamed file or directory show from its new place, if the host has it there now.
Update follow_committed_renames(const Tree& checkpoint);

// The paths that showed a file from an origin that a commit has since taken it from, each with that origin.
using CommittedOrigins = std::map<AbsolutePath, AbsolutePath>;
CommittedOrigins find_committed_origins(const Tree& checkpoint, Time time, const Committed& committed);

// Mends `staged`, which is the checkpoint's `scan`, at those paths. Each was committed too, and then the host
// has it, or else the commit left it staged as a copy. That is taken from `present`, if it has not changed
// since `time`.
void replace_committed_origins(const CommittedOrigins& origins, Time time, const Committed& committed,
                               const Snapshot& present, Differences& staged);

}  // namespace escrow::fs
