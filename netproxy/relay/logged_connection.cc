#include "netproxy/relay/logged_connection.h"

#include "netproxy/gate/gate.h"
#include "netproxy/io/task_group.h"

namespace escrow::netproxy {
namespace {

Task<> copy(Connection& from, Connection& to, Pass* pass, void (Pass::*count)(uint64_t)) {
  for (bool open = true; open;) {
    if (pass) (pass->*count)(from.input().size());
    to.send(from.input());
    from.consume(from.input().size());
    co_await to.drain();
    try {
      open = co_await from.fill();
    } catch (const Error&) {
      to.abort();
      throw;
    }
  }
  co_await to.close_output();
}

}  // namespace

LoggedConnection::LoggedConnection(AccessLog& access_log, Connection& accepted, rules::Host host,
                                   uint16_t port)
    : record{.host = std::move(host), .port = port, .protocol = "tcp"},
      access_log_(access_log),
      accepted_(accepted) {}

LoggedConnection::~LoggedConnection() {
  record.traffic = {accepted_.received(), accepted_.sent()};
  if (is_inbound) std::swap(record.traffic.sent, record.traffic.received);
  access_log_.connection_end(record);
}

void LoggedConnection::refuse(const Refusal& refusal) {
  record.refuse(refusal);
  accepted_.abort();
}

Task<> LoggedConnection::splice(Task<std::unique_ptr<Connection>> dialing, Pass* pass) {
  access_log_.connection_start(record);
  std::unique_ptr<Connection> dialed;
  try {
    dialed = co_await dialing;
    co_await both(copy(accepted_, *dialed, pass, &Pass::send),
                  copy(*dialed, accepted_, pass, &Pass::receive));
  } catch (const Refusal& refusal) {
    if (dialed) dialed->abort();
    refuse(refusal);
  }
}

}  // namespace escrow::netproxy
