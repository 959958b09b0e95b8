#pragma once

#include <string>
#include <vector>

#include "base/generated_file.h"
#include "netproxy/credentials/credentials.h"
#include "shim/run/environment.h"
#include "shim/run/terms.h"

namespace escrow::run {

// All that a run will do, worked out and checked before anything is started or stored.
struct Plan : Terms {
  netproxy::Credentials credentials;

  // These hold placeholders, never real values. The proxy adds to the last two.
  std::vector<std::string> arguments;
  Environment environment;
  std::vector<GeneratedFile> files;
};

// Reads the credentials, which may run a command that asks the user. Throws `UsageError` for a bad request.
Plan make_plan(const Request& request);

}  // namespace escrow::run
