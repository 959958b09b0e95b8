#pragma once

#include "shim/run/plan.h"
#include "shim/sandbox/sandbox.h"
#include "shim/session/session.h"

namespace escrow::run {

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
Outcome run(const Request& request, sandbox::Sandbox& sandbox);

}  // namespace escrow::run
