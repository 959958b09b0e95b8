#pragma once

#include <string>
#include <vector>

#include "session/policy/resolved_policy.h"

namespace escrow::session {

// The proxy does not inspect tunnels or forwarded and published ports. Returns a warning for each of these
// that escapes a budget, rule or binding which the user has asked for.
std::vector<std::string> unenforced_warnings(const ResolvedPolicy& resolved);

}  // namespace escrow::session
