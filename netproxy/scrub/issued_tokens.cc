#include "netproxy/scrub/issued_tokens.h"

#include "base/digest.h"

namespace escrow::netproxy {
namespace {

constexpr size_t kMaxGrants = 8192;

// example.com for api.example.com and for example.com itself.
std::string_view family_of(const rules::Host& host) {
  const std::string_view name = host.str();
  const std::string_view parent = name.substr(name.find('.') + 1);
  return host.address() || parent.find('.') == std::string_view::npos ? name : parent;
}

// Of the URL that `before` ends in the middle of.
std::optional<rules::Authority> enclosing_url(std::string_view before) {
  const std::string_view word = before.substr(before.find_last_of(" \t\r\n\"'<>") + 1);
  const size_t scheme = word.find("https:");
  if (scheme == std::string_view::npos) return std::nullopt;
  const std::string_view rest = word.substr(std::min(word.find_first_not_of("/\\", scheme + 6), word.size()));
  return rules::Authority::parse(rest.substr(0, rest.find_first_of("/\\?")));
}

std::string grant_of(std::string_view token, std::string_view domain) {
  return sha256({domain, " ", token});
}

}  // namespace

void IssuedTokens::grant(std::string_view token, std::string_view domain) {
  const auto [entry, is_new] = grants_.insert(grant_of(token, domain));
  if (is_new) by_age_.push_back(entry);
  if (by_age_.size() > kMaxGrants) {
    grants_.erase(by_age_.front());
    by_age_.pop_front();
  }
}

void IssuedTokens::note(const secrets::Find& token, const rules::Host& issuer) {
  grant(token.text, family_of(issuer));
  if (const auto url = enclosing_url(token.before)) grant(token.text, url->host.str());
}

bool IssuedTokens::may_go_to(const secrets::Find& token, const rules::Host& host) const {
  return grants_.contains(grant_of(token.text, host.str())) ||
         grants_.contains(grant_of(token.text, family_of(host)));
}

}  // namespace escrow::netproxy
