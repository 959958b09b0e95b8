#pragma once

#include "session/policy/resolved_policy.h"
#include "shim/cli/verb.h"

// The flags that say what a run may do, which `rules` takes too.
namespace escrow::cli {

void add_policy_flags(Verb& verb);

// Leaves the command empty.
session::Request request_from(const Arguments& arguments);

}  // namespace escrow::cli
