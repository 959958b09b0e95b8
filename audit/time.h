#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace escrow::audit {

// Since 1970.
using Milliseconds = int64_t;

// The log's form of a time: "2026-03-01T14:05:09.000Z". Text of another length gives 0.
Milliseconds from_log_time(std::string_view text);
std::string to_log_time(Milliseconds time);

}  // namespace escrow::audit
