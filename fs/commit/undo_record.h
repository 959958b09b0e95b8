#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "fs/commit/disk.h"
#include "fs/commit/edit.h"
#include "fs/overlay/writer.h"

namespace escrow::fs {

// What `undo` needs of the last commit. Empty if there is nothing to undo.
struct UndoRecord {
  Time time;
  std::vector<StoredDifference> inverse;  // from what the commit left to what it found
  std::vector<StoredDifference> staged;   // what it took out of the session

  static auto fields(auto& self) { return std::tie(self.time, self.inverse, self.staged); }
};

// What an edit that is carried out found at its path, and where those bytes are now.
Version displaced_version(const AbsolutePath& path, const Edit& edit);

// `edits` have been carried out, and came from `committed`.
std::string encoded_undo_record(const Snapshot& snapshot, Differences committed, const Edits& edits);

// Decodes an overlay's record one difference at a time, since the whole takes many times its encoded size.
// Returns its time.
enum class UndoList { inverse, staged };
Time visit_undo_record(const AbsolutePath& overlay,
                       const std::function<void(UndoList, StoredDifference&)>& visit);

UndoRecord read_undo_record(const AbsolutePath& overlay);

// Removes the contents that neither the tree, a checkpoint nor `undo` can need.
void remove_unused_contents(OverlayWriter& writer);

}  // namespace escrow::fs
