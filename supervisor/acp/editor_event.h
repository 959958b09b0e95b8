#pragma once

#include "audit/sink.h"
#include "secrets/credentials.h"
#include "supervisor/acp/messages.h"

namespace escrow::supervisor {

// The log's entry for what was kept from the editor, cut to a bounded size and with no credential.
audit::Event editor_event(const acp::Refusal& refusal, const secrets::Credentials& credentials);

}  // namespace escrow::supervisor
