#pragma once

#include "base/fd.h"
#include "fs/overlay/overlay.h"
#include "rules/file_rules.h"
#include "session/session.h"

// A commit that was killed leaves half of itself in the person's files, so nothing may use those files before
// it is finished or rolled back.
namespace escrow::session {

// The right to compare a session with its workspace and to change either. Two commits at once would each take
// the other's work for an edit of the person's. Take it before the session's lock. An empty `Fd` if another
// command has it and this does not `wait`.
Fd lock_workspace(const Session& session, bool wait);

// Recovers each session whose commit was cut short in files that `view` stages, and says so. The caller has
// the workspace lock of `own`, and no session's lock.
void recover_overlapping(const Session& own, const rules::FileRules& view);

// The same for a run, which takes the workspace lock only if there is any such session.
void recover_before_run(const Session& own, const rules::FileRules& view);

// Recovers one session, whose lock the caller has.
void recover(const Session& session, fs::Overlay& overlay);

}  // namespace escrow::session
