#include "netproxy/upstream/dialer.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

#include "netproxy/dns/resolver.h"
#include "netproxy/http/http1.h"
#include "netproxy/http/http1_parser.h"
#include "netproxy/io/socket.h"

namespace escrow::netproxy {
namespace {

using Dialing = Task<std::unique_ptr<Connection>>;

constexpr Duration kLongestDial{20'000};
constexpr Duration kHeadStart{250};  // RFC 8305

Dialing attempt(Endpoint endpoint) {
  Fd socket = open_socket(endpoint.family(), SOCK_STREAM);
  // A model may think in silence for longer than a NAT remembers the connection.
  const int on = 1;
  const int idle_seconds = 45;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
  co_return co_await connect_to(std::move(socket), endpoint);
}

// Each address gets a head start on the next, and the first to answer wins.
Dialing connect_to_any(std::vector<rules::Address> addresses, uint16_t port, std::string name) {
  const auto other_family = std::ranges::find(addresses, !addresses.front().is_v4(), &rules::Address::is_v4);
  if (other_family != addresses.end()) std::rotate(addresses.begin() + 1, other_family, other_family + 1);

  Signal ended;
  std::vector<Dialing> attempts;
  Task<> head_start;
  for (;;) {
    for (Dialing& each : attempts) {
      if (each.done() && !each.failed()) co_return each.result();
    }
    const bool is_due = attempts.empty() || attempts.back().failed() || head_start.done();
    if (is_due && attempts.size() < addresses.size()) {
      attempts.push_back(attempt(Endpoint(addresses[attempts.size()], port)));
      attempts.back().start(&ended);
      head_start = sleep_for(kHeadStart);
      head_start.start(&ended);
    } else if (std::ranges::all_of(attempts, &Dialing::failed)) {
      break;
    } else {
      co_await ended.wait();
    }
  }
  try {
    co_return attempts.back().result();
  } catch (const Error& error) {
    throw Refusal(502, audit::Reason::unreachable,
                  fmt::format("cannot connect to {} at {}", name, error.what()));
  }
}

}  // namespace

Task<std::vector<rules::Address>> Dialer::addresses_of(rules::Host host) {
  std::vector<rules::Address> addresses = policy_.pinned(host);
  // No resolver is asked about localhost: credentials go there without TLS.
  if (host.is_local())
    addresses = {Endpoint::loopback(AF_INET, 0).address(), Endpoint::loopback(AF_INET6, 0).address()};
  if (host.address()) addresses.assign(1, *host.address());
  try {
    if (addresses.empty()) addresses = co_await resolve(host.str());
  } catch (const Error& error) {
    throw Refusal(502, audit::Reason::dns, fmt::format("cannot resolve {}: {}", host.str(), error.what()));
  }
  co_return addresses;
}

void Dialer::keep_permitted(const rules::Host& host, std::vector<rules::Address>& addresses) const {
  const rules::Address first = addresses.front();
  std::erase_if(addresses, [&](const rules::Address& each) { return !policy_.permits_address(host, each); });
  if (!addresses.empty()) return;
  throw Refusal(403, audit::Reason::address,
                fmt::format("{} is at {}, which is not a public address ({})", host.str(), first.str(),
                            *first.special_use()),
                "--private " + first.str());
}

Dialing Dialer::reach(rules::Origin origin) {
  const CompanyProxy::Server* proxy = company_.server_for(origin);
  std::vector<rules::Address> addresses;
  // A company proxy looks names up itself; often nothing else can.
  if (proxy == nullptr || origin.host.address()) {
    addresses = co_await addresses_of(origin.host);
    keep_permitted(origin.host, addresses);
  }
  if (proxy != nullptr) co_return co_await reach_through(*proxy, origin);
  co_return co_await connect_to_any(addresses, origin.port, origin.host.str());
}

Dialing Dialer::reach_through(const CompanyProxy::Server& proxy, rules::Origin origin) {
  const std::string name = "the company proxy " + proxy.host.str();
  const std::vector<rules::Address> addresses = co_await addresses_of(proxy.host);
  std::unique_ptr<Connection> connection = co_await connect_to_any(addresses, proxy.port, name);
  if (!origin.tls) co_return connection;

  const std::string target = origin.host.with_port(origin.port);
  connection->send(fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", target));
  if (!proxy.login.empty()) connection->send("Proxy-Authorization: " + proxy.authorization() + "\r\n");
  connection->send("\r\n");
  try {
    ResponseHead answer;
    do {
      const std::string_view head = co_await read_http1_head(*connection);
      if (head.empty()) fail("it hung up");
      answer = parse_response(head, "CONNECT").head;
    } while (answer.is_interim());
    const int status = answer.status;
    if (status == 407) fail("it answered 407; check the user and password in HTTPS_PROXY");
    if (status / 100 != 2) fail("it answered {}", status);
  } catch (const Error& error) {
    throw Refusal(502, audit::Reason::proxy,
                  fmt::format("{} does not connect to {}: {}", name, target, error.what()));
  }
  co_return connection;
}

Dialing Dialer::reach_and_verify(rules::Origin origin, bool offer_http2) {
  std::unique_ptr<Connection> connection = co_await reach(origin);
  try {
    if (origin.tls) co_await connection->start_tls(tls_.as_client(origin.host, offer_http2));
  } catch (const Error& error) {
    if (error.code() != EKEYREJECTED) {
      throw Refusal(502, audit::Reason::tls,
                    fmt::format("the TLS handshake with {} failed: {}", origin.authority(), error.what()));
    }
    throw Refusal(
        502, audit::Reason::certificate,
        fmt::format("the certificate of {} is not trusted: {}. For a private authority, add --ca FILE",
                    origin.authority(), error.what()));
  }
  co_return connection;
}

Dialing Dialer::in_time(rules::Origin origin, Dialing dialing) const {
  const Duration limit = std::min<Duration>(kLongestDial, policy_.upstream_timeout());
  auto connection = co_await within(limit, std::move(dialing));
  if (connection) co_return std::move(*connection);
  throw Refusal(
      504, audit::Reason::timeout,
      fmt::format("connecting to {} timed out after {} s", origin.authority(), limit.count() / 1000));
}

Dialing Dialer::dial(rules::Origin origin, bool offer_http2) {
  Dialing dialing = reach_and_verify(origin, offer_http2);
  return in_time(std::move(origin), std::move(dialing));
}

Dialing Dialer::dial_tunnel(rules::Host host, uint16_t port) {
  const rules::Origin origin{std::move(host), port, true};
  return in_time(origin, reach(origin));
}

}  // namespace escrow::netproxy
