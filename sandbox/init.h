#pragma once

#include <csignal>

#include "sandbox/channel.h"

namespace escrow::sandbox {

// Process 1 of the sandbox. It answers the supervisor's `calls`, leads the main job, whose command gets
// `command_mask`, and reaps orphans. It returns when the main job has ended, when nothing is left after
// `terminate_all`, or when the supervisor has gone. Its exit then makes the kernel kill everything inside.
// Expects all signals blocked.
void run_init(const Channel& calls, const sigset_t& command_mask);

}  // namespace escrow::sandbox
