#pragma once

#include "session/control.h"

namespace escrow::supervisor {
struct LiveSession;
}

namespace escrow::cli {

// The control calls that need `review`, which the supervisor may not include. They run in the supervisor's
// process, each on a thread of its own, and must not print.
session::ControlHandlers live_calls(const supervisor::LiveSession& live);

}  // namespace escrow::cli
