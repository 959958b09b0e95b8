#pragma once

#include "approvals/pending.h"
#include "audit/events.h"
#include "secrets/credentials.h"

namespace escrow::approvals {

// The log event for what was done with something pending. It leaves out the query and the body.
audit::Approval approval_event(const Pending& pending, audit::Approval::Action action,
                               audit::Decision decision, const secrets::Credentials* credentials = nullptr);

}  // namespace escrow::approvals
