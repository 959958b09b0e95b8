#pragma once

#include "audit/events.h"

namespace escrow::netproxy {

// The process inside that made a connection.
using Caller = audit::Process;

}  // namespace escrow::netproxy
