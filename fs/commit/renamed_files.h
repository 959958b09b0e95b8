#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "fs/overlay/overlay.h"
#include "fs/overlay/snapshot.h"

// A file that the command has only renamed uses the host's bytes, so the session loses sight of it when the
// host gets that rename from elsewhere: from a fork's commit, or from a branch that holds the session's work.
// Before either is made, such files get contents of their own. A commit still moves the host's inode.
namespace escrow::fs {

inline constexpr size_t kMostRenamedFiles = 10'000;
inline constexpr uint64_t kMostRenamedBytes = 256 << 20;

struct CopiedRenames {
  std::optional<Update> state;  // nothing if no copy is needed, or none was made
  bool are_too_large = false;
};

// The snapshot's state with those contents, which it makes in `store`, durably. It passes over hidden and
// masked files, hard links, and files that the person has changed.
CopiedRenames copy_renamed_files(const Snapshot& snapshot, Store& store);

// The same for the present state of an overlay that is open for writing, which it replaces.
CopiedRenames copy_renamed_files(Overlay& overlay);

}  // namespace escrow::fs
