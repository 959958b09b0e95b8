#pragma once

#include "sandbox/sandbox.h"
#include "session/plan.h"
#include "session/session.h"

namespace escrow::supervisor {

// The exit codes of `run` that are not the command's own.
inline constexpr int kTimedOut = 124;
inline constexpr int kEscrowFailed = 125;
inline constexpr int kCannotExecute = 126;
inline constexpr int kNotFound = 127;

struct Outcome {
  session::Session session;
  int exit_code;
  bool had_changes;  // before this run
};

// Supervises one run, from the plan until the last process inside has ended and the session is free again.
// Throws `sandbox::ExecError` if the command cannot be executed. A session whose first command never started
// is removed again.
Outcome run(const session::Request& request, sandbox::Sandbox& sandbox);

}  // namespace escrow::supervisor
