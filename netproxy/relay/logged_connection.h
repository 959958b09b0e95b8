#pragma once

#include "netproxy/io/connection.h"
#include "netproxy/log/access_log.h"

namespace escrow::netproxy {

class Pass;

// Logs a connection that the proxy has accepted when it ends, however it ends.
class LoggedConnection {
 public:
  LoggedConnection(AccessLog& access_log, Connection& accepted, rules::Host host, uint16_t port);
  ~LoggedConnection();

  // Resets the connection.
  void refuse(const Refusal& refusal);

  // Logs the start, awaits `dialing`, and copies bytes both ways until both ends have closed, or until
  // `pass` refuses some.
  Task<> splice(Task<std::unique_ptr<Connection>> dialing, Pass* pass = nullptr);

  int fd() const { return accepted_.fd(); }

  ConnectionRecord record;

  // The connection comes from outside, so what it receives is what the command sends.
  bool is_inbound = false;

 private:
  AccessLog& access_log_;
  Connection& accepted_;
};

}  // namespace escrow::netproxy
