#pragma once

#include <string>
#include <vector>

#include "audit/sink.h"
#include "netproxy/capture/socket_table.h"
#include "netproxy/log/caller.h"

namespace escrow::netproxy {

// Finds the process that holds the other end of a socket. Ask before answering: a client that waits for a
// handshake or a reply is then still there, however short its life. One that has already closed its socket,
// or that has made itself undumpable, is unknown. Not safe for several threads.
class Callers {
 public:
  // `init` is the sandbox's first process, by its id on the host.
  Callers(Fd diag, Fd conntrack, pid_t init, const audit::Sink& log)
      : sockets_(std::move(diag), std::move(conntrack), init), init_(init), log_(log) {}

  Caller of_connection(int accepted, const Endpoint& target) {
    return holder_of(sockets_.tcp_peer(accepted, target));
  }
  // For a connection that was not redirected.
  Caller of_local_connection(int accepted) { return holder_of(sockets_.tcp_peer(accepted, std::nullopt)); }
  Caller of_unix_connection(int accepted) const;
  Caller of_datagram(const Endpoint& sender) { return holder_of(sockets_.udp_socket(sender.port())); }

 private:
  Caller holder_of(std::optional<ino_t> socket);
  Caller describe(pid_t process) const;
  bool holds(pid_t process, const std::string& link);
  std::vector<pid_t> processes() const;

  SocketTable sockets_;
  pid_t init_;
  const audit::Sink& log_;

  // Where the last socket was found, which is where most are.
  pid_t last_process_ = 0;
  uint64_t last_descriptor_ = 0;
};

}  // namespace escrow::netproxy
