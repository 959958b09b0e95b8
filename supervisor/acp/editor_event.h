#pragma once

#include "audit/sink.h"
#include "secrets/credentials.h"
#include "session/control_connection.h"
#include "supervisor/acp/messages.h"

namespace escrow::supervisor {

// The log's entry for what was kept from the editor, cut to a bounded size and with no credential.
audit::Event editor_event(const acp::Refusal& refusal, const secrets::Credentials& credentials);

// A refusal as the request of the control call "editor".
JsonObject encode_refusal(const acp::Refusal& refusal);
acp::Refusal decode_refusal(const session::ControlMessage& request);

}  // namespace escrow::supervisor
