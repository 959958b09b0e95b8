#pragma once

#include <map>
#include <optional>
#include <string>

#include "fs/changes/difference.h"

// What a commit does to the real values of masked files. docs/policy.md has the rules.
namespace escrow::fs {

// The host's file whose real values may return to the new text at `path`: the one that is replaced, or the
// one that was renamed from one masked name to another.
std::optional<AbsolutePath> source_of_values(const Snapshot& snapshot, const AbsolutePath& path,
                                             const Difference& difference);

// Whether the host's file at `path` shows with a placeholder in it, or is masked and cannot be shown.
bool holds_credentials(const Snapshot& snapshot, const AbsolutePath& path);

// The host's files in which the live differences would trade a real value for a placeholder, and why.
// Conflicts count as settled for the staged version.
std::map<AbsolutePath, std::string> find_lost_credentials(const Snapshot& snapshot,
                                                          const Differences& differences);

}  // namespace escrow::fs
