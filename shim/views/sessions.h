#pragma once

#include <span>
#include <string>

#include "base/json_writer.h"
#include "review/removal.h"
#include "review/sessions.h"
#include "shim/views/styled_text.h"

// What `ls`, `rm` and `prune` print.
namespace escrow::views {

void show_sessions(terminal::Output& out, std::span<const review::SessionInfo> sessions, bool with_workspace);
JsonObject session_json(const review::SessionInfo& info);

// Why `rm` keeps a session, and what to do about it. Not escaped.
std::string explain(const review::KeptSession& kept);

StyledText report(const review::PruneResult& result);

}  // namespace escrow::views
