#include "netproxy/relay/port_bridge.h"

#include <array>

#include "netproxy/io/socket.h"
#include "netproxy/io/task_group.h"
#include "netproxy/relay/logged_connection.h"

namespace escrow::netproxy {
namespace {

constexpr std::array kFamilies = {AF_INET, AF_INET6};

std::string_view name_of(PortBridge::Direction direction) {
  return direction == PortBridge::Direction::forward ? "forward" : "publish";
}

}  // namespace

PortBridge::PortBridge(Direction direction, uint16_t port, MakeSocket make_inside)
    : direction_(direction), port_(port), make_inside_(std::move(make_inside)) {
  for (const int family : kFamilies) {
    try {
      Fd socket = make_socket(direction == Direction::forward, family);
      listeners_.push_back(listen_at(std::move(socket), Endpoint::loopback(family, port)));
    } catch (const Error& error) {
      if (family == AF_INET6 && error.code() != EADDRINUSE) continue;
      fail("--{} {}: {}. Choose another port, or stop what uses this one", name_of(direction), port,
           error.what());
    }
  }
}

Fd PortBridge::make_socket(bool inside, int family) const {
  return inside ? make_inside_(family, SOCK_STREAM) : open_socket(family, SOCK_STREAM);
}

// "localhost" is either address, and servers often listen on only one.
Task<std::unique_ptr<Connection>> PortBridge::dial() {
  std::string failure;
  for (const int family : kFamilies) {
    try {
      Fd socket = make_socket(direction_ == Direction::publish, family);
      const Endpoint endpoint = Endpoint::loopback(family, port_);
      co_return co_await connect_to(std::move(socket), endpoint);
    } catch (const Error& error) {
      if (failure.empty()) failure = error.what();
    }
  }
  throw Refusal(502, audit::Reason::unreachable, "cannot connect to " + failure);
}

Task<> PortBridge::carry(Connection& accepted, AccessLog& access_log, Callers& callers) {
  LoggedConnection logged(access_log, accepted, *rules::Host::parse("localhost"), port_);
  if (direction_ == Direction::forward) logged.record.caller = callers.of_local_connection(accepted.fd());
  logged.record.protocol = name_of(direction_);
  logged.record.rule = fmt::format("{} {}", name_of(direction_), port_);
  logged.is_inbound = direction_ == Direction::publish;
  co_await logged.splice(dial());
}

Task<> PortBridge::serve(AccessLog& access_log, Callers& callers) {
  const auto serve_one = [this, &access_log, &callers](Connection& accepted) {
    return carry(accepted, access_log, callers);
  };
  Task<> accepting = accept_all(std::move(listeners_.front()), serve_one);
  if (listeners_.size() == 1) return accepting;
  return both(std::move(accepting), accept_all(std::move(listeners_.back()), serve_one));
}

}  // namespace escrow::netproxy
