#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "netproxy/http/message.h"
#include "rules/net_rule.h"
#include "secrets/credentials.h"

// Authentication headers: the one place where a real value is put into a request.
namespace escrow::netproxy {

// Calls `edit` with a field's value, or with the `user:password` inside it if it is Basic authentication.
void edit_decoded(std::string& value, const std::function<void(std::string&)>& edit);

// Throws a `Refusal` if `origin` has an exclusive binding and the request brings a credential of its own.
// Cookies, which could be one too, are dropped.
void enforce_exclusive(const secrets::Credentials& credentials, const rules::Origin& origin,
                       RequestHead& request);

// The names of the secrets that `swap_placeholders` would put in.
std::vector<std::string> secrets_used(const secrets::Credentials& credentials, const rules::Origin& origin,
                                      const Fields& fields);

// Only for the hosts that a secret is bound to, and without TLS only on this machine.
void swap_placeholders(const secrets::Credentials& credentials, const rules::Origin& origin, Fields& fields);

// Variables that set up a credential helper, which answers git with the placeholder bound to the host.
std::map<std::string, std::string> git_environment(const secrets::Credentials& credentials);

}  // namespace escrow::netproxy
