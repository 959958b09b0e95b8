#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/path.h"
#include "netproxy/capture/callers.h"
#include "netproxy/io/connection.h"
#include "netproxy/log/access_log.h"

namespace escrow::netproxy {

// Joins a port on the sandbox's localhost to one on the host's, in one direction, or a Unix socket inside to
// the host's at the same path.
class PortBridge {
 public:
  enum class Direction { forward, publish };  // out of the sandbox; into it

  struct Spec {
    Direction direction;
    uint16_t inside_port = 0;
    uint16_t host_port = 0;   // to publish, 0 picks a free one
    std::string socket_path;  // in place of the ports

    friend auto operator<=>(const Spec&, const Spec&) = default;
  };

  // How to make sockets in the sandbox.
  struct Inside {
    std::function<Fd(int family, int type)> make_socket;
    std::function<Fd(const AbsolutePath& path)> listen;
  };

  // Listens now; a port on IPv4 and, if there is any, IPv6. Throws `Error` if it is in use.
  PortBridge(Spec spec, Inside inside);

  uint16_t host_port() const { return host_port_; }

  Task<> serve(AccessLog& access_log, Callers& callers);

 private:
  void listen_on(uint16_t port);
  Task<> carry(Connection& accepted, AccessLog& access_log, Callers& callers);
  Task<std::unique_ptr<Connection>> dial_port();
  Task<std::unique_ptr<Connection>> dial_socket();
  Fd make_socket(bool inside, int family) const;
  bool is_forward() const { return spec_.direction == Direction::forward; }

  const Spec spec_;
  const Inside inside_;
  uint16_t host_port_;
  std::vector<Fd> listeners_;
};

}  // namespace escrow::netproxy
