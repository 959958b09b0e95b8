#include "netproxy/upstream/company_proxy.h"

#include <algorithm>

#include "base/base64.h"
#include "base/error.h"
#include "base/text.h"

namespace escrow::netproxy {
namespace {

std::optional<CompanyProxy::Server> parse_server(std::string_view name, std::string_view url) {
  if (url.empty()) return std::nullopt;
  if (const size_t end = url.find("://"); end != std::string_view::npos) {
    if (!equal_ignoring_case(url.substr(0, end), "http")) {
      fail_usage("{} must name an http:// proxy: escrow speaks neither TLS nor SOCKS to one", name);
    }
    url.remove_prefix(end + 3);
  }
  std::string login;
  if (const size_t at = url.rfind('@'); at != std::string_view::npos) {
    login = rules::percent_decode(url.substr(0, at)) + (url.find(':') < at ? "" : ":");
    url.remove_prefix(at + 1);
  }
  const auto authority = rules::Authority::parse(url.substr(0, url.find('/')));
  if (!authority) fail_usage("{} is not a proxy's URL: write it as http://[USER:PASSWORD@]HOST:PORT", name);
  return CompanyProxy::Server{authority->host, authority->port.value_or(80), login};
}

}  // namespace

std::string CompanyProxy::Server::authorization() const {
  return login.empty() ? "" : "Basic " + base64_encode(login);
}

CompanyProxy::CompanyProxy(const std::function<const char*(const char*)>& variable) {
  // As in curl, the lower-case name comes first.
  const auto value_of = [&](const char* name) {
    const char* value = variable(lower(name).c_str());
    if (value == nullptr || *value == '\0') value = variable(name);
    return trim(value ? value : "");
  };
  secure_ = parse_server("HTTPS_PROXY", value_of("HTTPS_PROXY"));
  plain_ = parse_server("HTTP_PROXY", value_of("HTTP_PROXY"));
  std::string list(value_of("NO_PROXY"));
  std::ranges::replace(list, ' ', ',');
  for (const std::string_view entry : split(list, ',')) {
    if (!entry.empty()) exempt_.emplace_back(entry);
  }
}

bool CompanyProxy::is_exempt(const rules::Origin& origin) const {
  return std::ranges::any_of(exempt_, [&](std::string_view entry) {
    if (entry == "*") return true;
    if (const auto subnet = rules::Subnet::parse(entry)) {
      return origin.host.address() && subnet->contains(*origin.host.address());
    }
    const auto domain =
        rules::Authority::parse(entry.substr(std::min(entry.find_first_not_of("*."), entry.size())));
    return domain && domain->port.value_or(origin.port) == origin.port &&
           (origin.host == domain->host || origin.host.str().ends_with('.' + domain->host.str()));
  });
}

const CompanyProxy::Server* CompanyProxy::server_for(const rules::Origin& origin) const {
  const std::optional<Server>& server = origin.tls ? secure_ : plain_;
  return server && !origin.host.is_local() && !is_exempt(origin) ? &*server : nullptr;
}

std::string_view CompanyProxy::login_sent_with(const rules::Origin& origin) const {
  const Server* server = origin.tls ? nullptr : server_for(origin);
  return server ? server->login : std::string_view();
}

}  // namespace escrow::netproxy
