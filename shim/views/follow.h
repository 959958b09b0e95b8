#pragma once

#include "review/history/filter.h"
#include "session/session.h"
#include "shim/views/report.h"

// Both print to standard output through `out`, and throw `ReaderGone` when nobody reads that any more.
namespace escrow::views {

// Gives `report` the session's events that pass. With `follow`, goes on until the session is not running.
// The report is finished even if the log is damaged.
void read_session(const session::Session& session, const review::Criteria& criteria, bool follow,
                  Report& report, terminal::Output& out);

// Prints the events of all sessions as JSON, with `session` and `workspace` added. With `follow`, goes on for
// ever, and takes new sessions in. A damaged log earns a warning; returns whether there was none.
bool read_all_sessions(const review::Criteria& criteria, bool follow, terminal::Output& out);

}  // namespace escrow::views
