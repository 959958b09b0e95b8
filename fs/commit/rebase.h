#pragma once

#include <set>

#include "fs/changes/difference.h"
#include "fs/commit/edit.h"

namespace escrow::fs {

// What is staged at two moments of a commit under a running command, as `scan` gives it. Both are taken
// before the host's files change.
struct StagedOverTime {
  Differences earlier;  // the snapshot that is committed
  Differences later;    // when the command was paused

  std::set<AbsolutePath> kept;  // paths that stay staged although the command has not changed them since
};

// Where the command has checked out another branch and the person's HEAD stays: the HEAD, the index and the
// like, which the commit does not apply. Without them the command would go on on the person's branch.
std::set<AbsolutePath> find_own_checkouts(const Snapshot& snapshot, const Differences& chosen);

// Adds to `staying`, which the commit leaves of the earlier state, what the command has changed since: on the
// new base, where `edits` have put the earlier version on the host. `edits` came from `chosen` and are
// carried out. Throws if a later file has no bytes but those of a host file that the commit has displaced.
void rebase(const StagedOverTime& staged, const Differences& chosen, const Edits& edits,
            Differences& staying);

}  // namespace escrow::fs
