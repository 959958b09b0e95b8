#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rules/net_rule.h"

namespace escrow::netproxy {

// The proxies that this machine itself must use, as HTTPS_PROXY, HTTP_PROXY and NO_PROXY name them.
class CompanyProxy {
 public:
  struct Server {
    rules::Host host;
    uint16_t port;
    std::string login;  // USER:PASSWORD, or empty

    // The value of Proxy-Authorization; empty if there is no login.
    std::string authorization() const;
  };

  // `variable` is like getenv. Throws `UsageError`, with no password in it, for a URL that cannot be used.
  explicit CompanyProxy(const std::function<const char*(const char*)>& variable);

  // Null to connect directly. A tunnel counts as TLS.
  const Server* server_for(const rules::Origin& origin) const;

  // The login that goes out in each request to `origin`. Empty under TLS, where only CONNECT has it.
  std::string_view login_sent_with(const rules::Origin& origin) const;

 private:
  bool is_exempt(const rules::Origin& origin) const;

  std::optional<Server> secure_;
  std::optional<Server> plain_;
  std::vector<std::string> exempt_;
};

}  // namespace escrow::netproxy
