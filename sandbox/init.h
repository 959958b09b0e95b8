#pragma once

#include <csignal>

#include "sandbox/channel.h"

namespace escrow::sandbox {

// Process 1 of the sandbox. It answers the supervisor's `calls`, starts the command with `command_mask`,
// reaps orphans, and reports the command's stops and end on `news`. It returns when the command has ended or
// the supervisor has gone; its exit then makes the kernel kill everything inside. Expects all signals
// blocked.
void run_init(const Channel& calls, const Channel& news, const sigset_t& command_mask);

// The answer that reports `error`.
Message failure_message(const std::exception& error);

}  // namespace escrow::sandbox
