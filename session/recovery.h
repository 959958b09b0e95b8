#pragma once

#include "base/fd.h"
#include "fs/overlay/overlay.h"
#include "rules/file_rules.h"
#include "session/observer.h"
#include "session/session.h"

// A commit that was killed leaves half of itself in the person's files, so nothing may use those files before
// it is finished or rolled back.
namespace escrow::session {

// Takes the workspace lock, which is needed to compare a session with its workspace and change either: two
// commits at once would each mistake the other's work for the person's edits. Take it before the session's
// lock. `lock_workspace` waits for it; `try_lock_workspace` returns an empty `Fd` if it is taken.
Fd lock_workspace(const Session& session, Observer& observer);
Fd try_lock_workspace(const Session& session);

// Recovers each session whose commit was cut short in files that `view` stages, and says so. The caller has
// the workspace lock of `own`, and no session's lock.
void recover_overlapping(const Session& own, const rules::FileRules& view, Observer& observer);

// The same for a run, which takes the workspace lock only if there is any such session.
void recover_before_run(const Session& own, const rules::FileRules& view, Observer& observer);

// Recovers one session, whose lock the caller has.
void recover(const Session& session, fs::Overlay& overlay, Observer& observer);

}  // namespace escrow::session
