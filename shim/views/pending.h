#pragma once

#include "shim/console/output.h"
#include "shim/gates/pending.h"

// What is pending, as a terminal shows it. All of the command's text is escaped.
namespace escrow::gates {

// The id, the state and the title.
std::string headline(const console::Output& out, const Pending& pending);

// All that would be sent, if `whole`; otherwise no headers, and only the start of a long body.
void show(console::Output& out, const Pending& pending, bool whole);

// The lines of a session's summary.
void summarise(console::Output& out, const session::Session& session);

}  // namespace escrow::gates
