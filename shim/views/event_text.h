#pragma once

#include <string>

#include "audit/record.h"
#include "shim/terminal/output.h"

namespace escrow::views {

// An event as one line for a person, in local time.
std::string event_text(const terminal::Output& out, const audit::Record& event);

// Two parts of that line, not yet escaped: what the event is about, and its other keys as KEY=VALUE.
std::string subject_of(const audit::Record& event);

// What an `editor` event kept from the editor: the method that was called, or a few words for its reason.
std::string kept_from_editor(const audit::Record& event);
std::string details_of(const audit::Record& event);

// The event's `argv`, as a shell would take it.
std::string command_line(const audit::Record& event);

// Its `host` or `address`, with its port unless that is 443: "example.com", "[2001:db8::1]:8443".
std::string place_of(const audit::Record& event);

// "git", for /usr/bin/git.
std::string_view program_name(std::string_view program);

}  // namespace escrow::views
