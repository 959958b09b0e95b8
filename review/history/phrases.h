#pragma once

#include <span>
#include <string>

#include "audit/events.h"

// Parts of events in words, for every view of the log. No text here is escaped.
namespace escrow::review {

// As a shell would take it.
std::string command_line(std::span<const std::string> argv);

// The method that was called, or a few words for the reason.
std::string kept_from_editor(const audit::Editor& event);

std::string describe_limit(const audit::Limit& event);
std::string describe_scrub(const audit::Scrub& event);

}  // namespace escrow::review
