#include "netproxy/upstream/pool.h"

#include <algorithm>

#include "netproxy/http/http1.h"
#include "netproxy/http/http2.h"

namespace escrow::netproxy {
namespace {

constexpr size_t kMaxKept = 1024;  // idle connections over all origins, checked before each dial
constexpr Duration kSweepEvery{5'000};

}  // namespace

struct Pool::Site {
  template <typename Pointer>
  struct Kept {
    Pointer connection;
    Clock::time_point used = Clock::now();
  };

  // While it exists, other requests wait to see whether the connection being made can be shared.
  class FirstDial {
   public:
    explicit FirstDial(Site& site) : site_(site) { ++site_.dialing; }
    ~FirstDial() {
      --site_.dialing;
      site_.dialed.notify();
    }

   private:
    Site& site_;
  };

  std::optional<ViaProxy> via;
  std::vector<Kept<std::unique_ptr<Connection>>> idle;  // oldest first
  std::vector<Kept<std::shared_ptr<Http2Client>>> shared;
  bool may_share = false;
  int dialing = 0;
  Signal dialed;
};

Pool::Pool(Dialer& dialer) : dialer_(dialer), closer_(close_idle()) {
  closer_.start();
}

Pool::Lease Pool::lease_http1(const std::shared_ptr<Site>& site, std::unique_ptr<Connection> connection) {
  return {open_http1(std::move(connection), site->via,
                     [site](std::unique_ptr<Connection> used) { site->idle.push_back({std::move(used)}); })};
}

Pool::Lease Pool::reuse(const std::shared_ptr<Site>& site, Protocol protocol, Duration max_idle) {
  for (auto& [client, used] : site->shared) {
    if (protocol == Protocol::http1 || !client->session().can_request()) continue;
    used = Clock::now();
    return {client->open()};
  }
  while (protocol != Protocol::http2_if_plain && !site->idle.empty()) {
    auto [connection, used] = std::move(site->idle.back());
    site->idle.pop_back();
    if (Clock::now() - used < max_idle && connection->is_quiet())
      return lease_http1(site, std::move(connection));
  }
  return {};
}

Task<Pool::Lease> Pool::open(rules::Origin origin, Protocol protocol, Duration max_idle) {
  std::shared_ptr<Site>& entry = sites_[origin];
  if (!entry) {
    entry = std::make_shared<Site>();
    entry->may_share = origin.tls;
    const CompanyProxy::Server* proxy = company().server_for(origin);
    if (proxy != nullptr && !origin.tls) entry->via = ViaProxy{proxy->authorization()};
  }
  const std::shared_ptr<Site> site = entry;
  if (protocol == Protocol::http2_if_plain && (origin.tls || site->via)) protocol = Protocol::any;
  if (protocol == Protocol::any && !origin.tls) protocol = Protocol::http1;
  if (http1_only_.contains(origin)) protocol = Protocol::http1;

  if (max_idle > Duration::zero()) {
    Lease lease = reuse(site, protocol, max_idle);
    if (!lease.exchange && protocol != Protocol::http1 && site->may_share && site->dialing > 0) {
      co_await site->dialed.wait();
      lease = reuse(site, protocol, max_idle);
    }
    lease.is_reused = true;
    if (lease.exchange) co_return lease;
  }

  size_t kept = 0;
  for (const auto& [other, each] : sites_)
    kept += std::max<size_t>(each->idle.size() + each->shared.size(), 1);
  if (kept > kMaxKept) close_unused_since(Clock::now());

  const Site::FirstDial dial(*site);
  std::unique_ptr<Connection> connection = co_await dialer_.dial(origin, protocol != Protocol::http1);
  const bool is_http2 = origin.tls ? agreed_on_http2(*connection) : protocol == Protocol::http2_if_plain;
  if (protocol != Protocol::http1) site->may_share = is_http2;
  if (!is_http2) co_return lease_http1(site, std::move(connection));
  site->shared.emplace_back().connection = std::make_shared<Http2Client>(std::move(connection));
  Lease lease;
  lease.exchange = site->shared.back().connection->open();
  co_return lease;
}

void Pool::keep_to_http1(const rules::Origin& origin) {
  if (http1_only_.size() >= kMaxKept) http1_only_.clear();
  http1_only_.insert(origin);
}

void Pool::close_unused_since(Clock::time_point time) {
  for (const auto& [origin, site] : sites_) {
    std::erase_if(site->idle, [&](auto& kept) { return kept.used < time || !kept.connection->is_quiet(); });
    std::erase_if(site->shared, [&](auto& kept) {
      const Http2Session& session = kept.connection->session();
      return session.has_ended() || (session.is_idle() && kept.used < time);
    });
  }
  std::erase_if(sites_, [](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->idle.empty() && entry.second->shared.empty();
  });
}

Task<> Pool::close_idle() {
  for (;;) {
    co_await sleep_for(kSweepEvery);
    close_unused_since(Clock::now() - kLongestIdle);
  }
}

}  // namespace escrow::netproxy
