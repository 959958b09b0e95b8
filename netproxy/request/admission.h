#pragma once

#include <string>

#include "netproxy/http/message.h"
#include "rules/net_policy.h"

// The first steps of the pipeline. One that fails throws a `Refusal`.
namespace escrow::netproxy {

// Brings a request into the one form in which it is both checked and forwarded. The name that was looked up
// (`origin`), the name in TLS (`server_name`, may be empty) and the request's own must agree.
void normalize(RequestHead& request, const rules::Origin& origin, std::string_view server_name);

// Sets `rule` to the rule that decided, even when it throws.
rules::NetVerdict apply_rules(const rules::NetPolicy& policy, const RequestHead& request,
                              const rules::Origin& origin, std::string& rule);

// Whether the server may answer with the request itself, which must then hold no credential.
bool is_echoed(const RequestHead& request);

}  // namespace escrow::netproxy
