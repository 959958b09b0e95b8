#pragma once

#include <map>
#include <string>

#include "rules/secret_bindings.h"

namespace escrow::secrets {

// The value behind a binding, without a byte-order mark or space at either end. Empty if it is optional and
// missing. Throws `UsageError`, whose message never holds the value.
std::string read_secret(const rules::SecretBinding& binding,
                        const std::map<std::string, std::string>& fallbacks = {});

}  // namespace escrow::secrets
