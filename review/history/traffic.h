#pragma once

#include "base/path.h"
#include "shim/console/output.h"

namespace escrow::history {

// The summary's lines about the network, from a session's log, and one with the log's head hash or its
// damage.
void show_traffic(console::Output& out, const AbsolutePath& log);

}  // namespace escrow::history
