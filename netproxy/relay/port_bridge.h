#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "netproxy/capture/callers.h"
#include "netproxy/io/connection.h"
#include "netproxy/log/access_log.h"

namespace escrow::netproxy {

// Joins one port on the sandbox's localhost to the same port on the host's, in one direction.
class PortBridge {
 public:
  using MakeSocket = std::function<Fd(int family, int type)>;
  enum class Direction { forward, publish };  // out of the sandbox; into it

  // Takes the port now, on IPv4 and, if there is any, IPv6. Throws `Error` if it is in use.
  PortBridge(Direction direction, uint16_t port, MakeSocket make_inside);

  Task<> serve(AccessLog& access_log, Callers& callers);

 private:
  Task<> carry(Connection& accepted, AccessLog& access_log, Callers& callers);
  Task<std::unique_ptr<Connection>> dial();
  Fd make_socket(bool inside, int family) const;

  Direction direction_;
  uint16_t port_;
  MakeSocket make_inside_;
  std::vector<Fd> listeners_;
};

}  // namespace escrow::netproxy
