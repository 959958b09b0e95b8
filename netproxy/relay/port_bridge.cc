#include "netproxy/relay/port_bridge.h"

#include <array>

#include "base/file.h"
#include "base/unix_socket.h"
#include "netproxy/io/loop.h"
#include "netproxy/io/socket.h"
#include "netproxy/io/task_group.h"
#include "netproxy/relay/logged_connection.h"

namespace escrow::netproxy {
namespace {

constexpr std::array kFamilies = {AF_INET, AF_INET6};
constexpr Duration kBacklogRetry{20};

std::string_view name_of(PortBridge::Direction direction) {
  return direction == PortBridge::Direction::forward ? "forward" : "publish";
}

uint16_t bound_port(int socket) {
  sockaddr_storage address = {};
  socklen_t size = sizeof address;
  auto* const raw = reinterpret_cast<sockaddr*>(&address);
  check(::getsockname(socket, raw, &size), "cannot examine a socket");
  return Endpoint(*raw).port();
}

}  // namespace

PortBridge::PortBridge(Spec spec, Inside inside)
    : spec_(std::move(spec)), inside_(std::move(inside)), host_port_(spec_.host_port) {
  if (!spec_.socket_path.empty()) {
    const AbsolutePath path(spec_.socket_path);
    listeners_.push_back(inside_.listen(nearly_real(path.parent()) / path.name()));
    return;
  }
  const uint16_t port = is_forward() ? spec_.inside_port : spec_.host_port;
  // The port that is free on IPv4 may be taken on IPv6.
  for (int attempts_left = port == 0 ? 8 : 1; listeners_.empty();) {
    try {
      listen_on(port);
    } catch (const Error& error) {
      listeners_.clear();
      if (--attempts_left > 0) continue;
      fail(
          "--{0} {1}: {2}. Choose another port{3}, or stop what uses this one. If the session has the flag "
          "from earlier, `escrow allow --revoke --{0} {4} -s SESSION` drops it",
          name_of(spec_.direction), port, error.what(),
          is_forward() ? "" : fmt::format(" (0:{} picks a free one)", spec_.inside_port), spec_.inside_port);
    }
  }
}

void PortBridge::listen_on(uint16_t port) {
  for (const int family : kFamilies) {
    try {
      listeners_.push_back(listen_at(make_socket(is_forward(), family), Endpoint::loopback(family, port)));
    } catch (const Error& error) {
      if (family == AF_INET6 && error.code() != EADDRINUSE) continue;
      throw;
    }
    if (port == 0) host_port_ = port = bound_port(listeners_.back().get());
  }
}

Fd PortBridge::make_socket(bool inside, int family) const {
  return inside ? inside_.make_socket(family, SOCK_STREAM) : open_socket(family, SOCK_STREAM);
}

// "localhost" is either address, and servers often listen on only one.
Task<std::unique_ptr<Connection>> PortBridge::dial_port() {
  std::string failure;
  for (const int family : kFamilies) {
    try {
      Fd socket = make_socket(!is_forward(), family);
      const Endpoint endpoint = Endpoint::loopback(family, is_forward() ? host_port_ : spec_.inside_port);
      co_return co_await connect_to(std::move(socket), endpoint);
    } catch (const Error& error) {
      if (failure.empty()) failure = error.what();
    }
  }
  throw Refusal(502, audit::Reason::unreachable, "cannot connect to " + failure);
}

Task<std::unique_ptr<Connection>> PortBridge::dial_socket() {
  while (true) {
    try {
      co_return std::make_unique<Connection>(
          escrow::connect_to(AbsolutePath(spec_.socket_path), SOCK_NONBLOCK));
    } catch (const Error& error) {
      if (error.code() != EAGAIN) throw Refusal(502, audit::Reason::unreachable, error.what());
    }
    co_await sleep_for(kBacklogRetry);  // the server's backlog is full, and nothing signals when it has room
  }
}

Task<> PortBridge::carry(Connection& accepted, AccessLog& access_log, Callers& callers) {
  const bool is_socket = !spec_.socket_path.empty();
  LoggedConnection logged(access_log, accepted, *rules::Host::parse("localhost"), spec_.inside_port);
  if (is_forward()) {
    logged.record.caller =
        is_socket ? callers.of_unix_connection(accepted.fd()) : callers.of_local_connection(accepted.fd());
  }
  logged.record.protocol = name_of(spec_.direction);
  logged.record.rule = fmt::format("{} {}", name_of(spec_.direction),
                                   is_socket ? spec_.socket_path : std::to_string(spec_.inside_port));
  logged.is_inbound = !is_forward();
  Task<std::unique_ptr<Connection>> dialing = is_socket ? dial_socket() : dial_port();
  co_await logged.splice(std::move(dialing));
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
