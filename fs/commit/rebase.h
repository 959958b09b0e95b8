#pragma once

#include "fs/changes/difference.h"
#include "fs/commit/edit.h"

namespace escrow::fs {

// What is staged at two moments of a commit under a running command, as `scan` gives it. Both are taken
// before the host's files change.
struct StagedOverTime {
  Differences earlier;  // the snapshot that is committed
  Differences later;    // when the command was paused
};

// Adds to `staying`, which the commit leaves of the earlier state, what the command has changed since: on the
// new base, where `edits` have put the earlier version on the host. `edits` came from `chosen` and are
// carried out. Throws if a later file has no bytes but those of a host file that the commit has displaced.
void rebase(const StagedOverTime& staged, const Differences& chosen, const Edits& edits,
            Differences& staying);

}  // namespace escrow::fs
