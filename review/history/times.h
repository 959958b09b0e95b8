#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace escrow::review {

// Since 1970.
using Milliseconds = int64_t;

// An event's `time`, and back. 0 for text of another form.
Milliseconds from_log_time(std::string_view text);
std::string to_log_time(Milliseconds time);

// "2026-03-01 14:05:09", in local time. Quick for many times in one second.
const std::string& to_local_time(Milliseconds time);

// What a person writes for a moment: "10m" or "2 hours ago"; "14:05", the latest that has been; "2026-03-01";
// "2026-03-01 14:05:09"; RFC 3339. Local time, unless it names an offset.
std::optional<Milliseconds> parse_moment(std::string_view text);

}  // namespace escrow::review
