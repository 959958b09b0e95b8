#pragma once

#include "base/path.h"
#include "shim/terminal/output.h"

namespace escrow::review {

// The summary's lines about the network, from a session's log, and one with the log's head hash or its
// damage.
void show_traffic(terminal::Output& out, const AbsolutePath& log);

}  // namespace escrow::review
