#pragma once

#include "approvals/pending.h"
#include "shim/terminal/output.h"

// What is pending, as a terminal shows it. All of the command's text is escaped.
namespace escrow::views {

// The id, the state and the title.
std::string headline(const terminal::Output& out, const approvals::Pending& pending);

// All that would be sent, if `whole`; otherwise no headers, and only the start of a long body.
void show(terminal::Output& out, const approvals::Pending& pending, bool whole);

// The lines of a session's summary.
void summarise(terminal::Output& out, const session::Session& session);

}  // namespace escrow::views
