#pragma once

#include <string>

#include "netproxy/io/connection.h"
#include "netproxy/log/access_log.h"

namespace escrow::netproxy {

// Lets the command use the user's SSH agent: it may list the keys and have them sign, each time with a log
// entry. Adding, removing and locking are refused, as is loading a PKCS#11 library, which would run outside.
class SshAgentRelay {
 public:
  // Throws `UsageError` unless SSH_AUTH_SOCK names a socket.
  SshAgentRelay();

  Task<> serve(Fd listener, AccessLog& access_log) const;

 private:
  Task<> carry(Connection& client, AccessLog& access_log) const;
  Fd connect_to_agent() const;

  std::string path_;
};

}  // namespace escrow::netproxy
