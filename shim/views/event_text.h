#pragma once

#include <string>

#include "audit/record.h"
#include "shim/terminal/output.h"

namespace escrow::views {

// An event as one line for a person, in local time.
std::string event_text(const terminal::Output& out, const audit::Record& record);

// Two parts of that line, not yet escaped: what the event is about, and its other keys as KEY=VALUE.
std::string subject_text(const audit::Subject& subject);
std::string details_of(const audit::Record& record);

}  // namespace escrow::views
