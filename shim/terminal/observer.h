#pragma once

#include "session/observer.h"

namespace escrow::terminal {

// Shows notices, warnings and progress on standard error, and cancels on Ctrl-C, SIGTERM or SIGHUP.
session::Observer& observer();

}  // namespace escrow::terminal
