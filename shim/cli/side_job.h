#pragma once

#include "session/session.h"
#include "shim/cli/verb.h"

// What `exec` and `mount` share.
namespace escrow::cli {

// -s, or else the latest that is running, or else the latest.
session::Session session_to_enter(const Arguments& arguments);

// Runs `escrow start`, since a sandbox must be forked from a process that has read no credential. The session
// ends with its last job.
void start_for_job(const session::Session& session);

}  // namespace escrow::cli
