#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "audit/time.h"

namespace escrow::review {

using audit::Milliseconds;

// "2026-03-01 14:05:09", in local time. Quick for many times in one second.
const std::string& to_local_time(Milliseconds time);

// What a person writes for a moment: "10m" or "2 hours ago"; "14:05", the latest that has been; "2026-03-01";
// "2026-03-01 14:05:09"; RFC 3339. Local time, unless it names an offset.
std::optional<Milliseconds> parse_moment(std::string_view text);

}  // namespace escrow::review
