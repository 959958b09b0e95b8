#pragma once

#include "audit/event.h"
#include "netproxy/credentials/credentials.h"
#include "shim/acp/messages.h"

namespace escrow::run {

// The log's entry for what was kept from the editor, cut to a bounded size and with no credential.
audit::Event editor_event(const acp::Refusal& refusal, const netproxy::Credentials& credentials);

}  // namespace escrow::run
