#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "netproxy/http/exchange.h"
#include "netproxy/upstream/dialer.h"

namespace escrow::netproxy {

class Http2Client;

// Keeps connections to servers between requests. A connection is reused only for the origin that it was
// made and verified for.
class Pool {
 public:
  enum class Protocol {
    any,  // as TLS agrees; HTTP/1.1 without TLS
    http1,
    http2_if_plain,  // the command spoke HTTP/2 without TLS, so the server must too
  };

  struct Lease {
    std::unique_ptr<Upstream> exchange;
    bool is_reused = false;
  };

  explicit Pool(Dialer& dialer);

  // Takes no HTTP/1.1 connection that has been idle for longer than `max_idle`, and with zero, no used
  // connection of any kind. The lease must end before the pool does.
  Task<Lease> open(rules::Origin origin, Protocol protocol, Duration max_idle);

  // From now on `origin` gets HTTP/1.1, whatever is asked for.
  void keep_to_http1(const rules::Origin& origin);

  const CompanyProxy& company() const { return dialer_.company(); }

  static constexpr Duration kLongestIdle{60'000};

 private:
  struct Site;

  Lease reuse(const std::shared_ptr<Site>& site, Protocol protocol, Duration max_idle);
  Lease lease_http1(const std::shared_ptr<Site>& site, std::unique_ptr<Connection> connection);
  void close_unused_since(Clock::time_point time);
  Task<> close_idle();

  Dialer& dialer_;
  std::map<rules::Origin, std::shared_ptr<Site>> sites_;
  std::set<rules::Origin> http1_only_;  // outlasts a site's connections
  Task<> closer_;
};

}  // namespace escrow::netproxy
