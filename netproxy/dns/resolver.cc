#include "netproxy/dns/resolver.h"

#define CARES_NO_DEPRECATED  // later releases warn of ares_getsock
#include <ares.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.h"
#include "base/handle.h"
#include "netproxy/io/socket.h"

namespace escrow::netproxy {
namespace {

struct Outcome {
  std::optional<int> status;
  std::vector<rules::Address> addresses;
};

void take_result(void* target, int status, int /*timeouts*/, ares_addrinfo* result) {
  const Handle<ares_addrinfo, ares_freeaddrinfo> owner(result);
  auto& outcome = *static_cast<Outcome*>(target);
  for (const ares_addrinfo_node* node = result ? result->nodes : nullptr; node; node = node->ai_next) {
    outcome.addresses.push_back(Endpoint(*node->ai_addr).address());
  }
  outcome.status = status == ARES_SUCCESS && outcome.addresses.empty() ? ARES_ENODATA : status;
}

// c-ares opens and closes its sockets as it likes, so a duplicate is watched.
Task<> until_ready(int socket, bool to_write) {
  Descriptor copy(Fd(check(::fcntl(socket, F_DUPFD_CLOEXEC, 0), "cannot watch the resolver")));
  if (to_write) {
    co_await copy.writable();
  } else {
    co_await copy.readable();
  }
}

// Waits for one of the channel's sockets or for its next timeout, and lets it go on.
Task<> step(ares_channel channel) {
  std::array<ares_socket_t, ARES_GETSOCK_MAXNUM> sockets{};
  const auto wanted = static_cast<unsigned>(ares_getsock(channel, sockets.data(), sockets.size()));
  timeval most{.tv_sec = 1};
  timeval left{};
  const timeval* timeout = ares_timeout(channel, &most, &left);

  Signal ended;
  std::vector<Task<>> waits;
  std::vector<std::pair<int, bool>> watched;
  for (size_t bit = 0; bit < 2 * sockets.size(); ++bit) {
    if ((wanted >> bit & 1) == 0) continue;
    watched.emplace_back(sockets[bit % sockets.size()], bit >= sockets.size());
    waits.push_back(until_ready(watched.back().first, watched.back().second));
  }
  waits.push_back(sleep_for(Duration(timeout->tv_sec * 1000 + timeout->tv_usec / 1000 + 1)));
  for (Task<>& wait : waits) wait.start(&ended);
  while (std::ranges::none_of(waits, &Task<>::done)) co_await ended.wait();

  for (size_t i = 0; i < watched.size(); ++i) {
    if (!waits[i].done()) continue;
    waits[i].result();
    const auto [socket, to_write] = watched[i];
    ares_process_fd(channel, to_write ? ARES_SOCKET_BAD : socket, to_write ? socket : ARES_SOCKET_BAD);
  }
  ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}

}  // namespace

// A channel for each lookup: it follows changes to resolv.conf, and cancelling is destroying it.
Task<std::vector<rules::Address>> resolve(std::string name) {
  Outcome outcome;
  ares_channel raw = nullptr;
  ares_options options{.timeout = 2000};
  if (const int status = ares_init_options(&raw, &options, ARES_OPT_TIMEOUTMS)) {
    fail("{}", ares_strerror(status));
  }
  const Handle<ares_channeldata, ares_destroy> channel(raw);
  const ares_addrinfo_hints hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  ares_getaddrinfo(raw, name.c_str(), nullptr, &hints, take_result, &outcome);
  while (!outcome.status) co_await step(raw);
  if (*outcome.status != ARES_SUCCESS) fail("{}", ares_strerror(*outcome.status));
  co_return std::move(outcome.addresses);
}

}  // namespace escrow::netproxy
