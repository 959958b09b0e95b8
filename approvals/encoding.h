#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "audit/event.h"
#include "netproxy/credentials/credentials.h"
#include "rules/settings.h"
#include "shim/gates/pending.h"

namespace escrow::gates {

// Something pending, as the outbox stores it and the control socket carries it.
struct Entry {
  Pending pending;
  std::vector<rules::Setting> settings;  // with which a held request is sent once its run has ended
};

// One line of JSON, and then the body as it is.
std::string encode(const Entry& entry);

// The body may be missing. Throws, naming `what`, for damage or a newer format.
Entry decode(std::string_view bytes, std::string_view what);

std::string new_id();

// The log's record of what became of something pending. It leaves out the query and the body.
audit::Event approval_event(const Pending& pending, std::string_view action, audit::Decision decision,
                            const netproxy::Credentials* credentials = nullptr);

}  // namespace escrow::gates
