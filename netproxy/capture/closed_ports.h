#pragma once

#include <chrono>
#include <cstdint>
#include <set>

namespace escrow::netproxy {

// Tells which refused connections to the sandbox's localhost would have been answered outside. It reads the
// host's table of sockets, and connects to nothing.
class ClosedPorts {
 public:
  // True once for each port, the first time that it is found open on the host's localhost.
  bool is_news(uint16_t port);

 private:
  std::set<uint16_t> open_outside_;
  std::chrono::steady_clock::time_point read_at_;
  std::set<uint16_t> reported_;
};

}  // namespace escrow::netproxy
