#pragma once

#include "shim/history/filter.h"
#include "shim/history/report.h"
#include "shim/session/session.h"

// Both print to standard output through `out`, and throw `ReaderGone` when nobody reads that any more.
namespace escrow::history {

// Gives `report` the session's events that pass. With `follow`, goes on until the session is not running.
// The report is finished even if the log is damaged.
void read_session(const session::Session& session, const Criteria& criteria, bool follow, Report& report,
                  console::Output& out);

// Prints the events of all sessions as JSON, with `session` and `workspace` added. With `follow`, goes on for
// ever, and takes new sessions in. A damaged log earns a warning; returns whether there was none.
bool read_all_sessions(const Criteria& criteria, bool follow, console::Output& out);

}  // namespace escrow::history
