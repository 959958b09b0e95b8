#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"
#include "fs/changes/change_set.h"
#include "fs/overlay/overlay.h"
#include "fs/overlay/stat.h"

// Going back to a checkpoint. docs/commit.md describes it. Each function needs an overlay that is open for
// writing and has no `Server` in this process, and throws `UsageError` if there is no such checkpoint.
namespace escrow::fs {

struct RewindResult {
  std::string undo;                     // the checkpoint of the state before the rewind
  bool made_undo = false;               // that checkpoint is new
  std::vector<Change> changes;          // from that state to the present one, without line counts
  std::vector<AbsolutePath> committed;  // since the checkpoint; a git directory stands for its data
  Time since;                           // when the checkpoint was made
};

// Takes everything back, or what is at and beneath `paths`. All checkpoints stay, later ones too. Scratch and
// kept files go back only with all of a stopped session, to a checkpoint that holds them. Throws `UsageError`
// for a path that is as it was.
RewindResult rewind(Overlay& overlay, std::string_view checkpoint,
                    const std::vector<AbsolutePath>& paths = {});

// The state that a rewind of the stage class would give, for a fork: see renamed_files.h. The overlay's own
// stays.
Snapshot snapshot_if_rewound(Overlay& overlay, std::string_view checkpoint);

}  // namespace escrow::fs
