#include "rules/login.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace escrow::rules {
namespace {

std::string pointer(std::string_view text) {
  if (!text.starts_with('/') || text.find('~') != std::string_view::npos) {
    fail_usage("'{}' does not lead to a value in JSON; write a path such as /tokens/access_token", text);
  }
  return std::string(text);
}

bool choice(std::string_view text, std::string_view yes, std::string_view no) {
  if (!equal_ignoring_case(text, yes) && !equal_ignoring_case(text, no))
    fail_usage("'{}' is neither {} nor {}", text, yes, no);
  return equal_ignoring_case(text, yes);
}

}  // namespace

void Login::set(std::string_view key, std::string_view value) {
  const std::map<std::string_view, std::string*> pointers = {
      {"access", &access},         {"refresh", &refresh},           {"id_token", &id_token},
      {"expires_ms", &expires_ms}, {"refreshed_at", &refreshed_at}, {"scopes", &scopes}};
  if (pointers.contains(key)) {
    *pointers.at(key) = pointer(value);
  } else if (key == "show") {
    show.push_back(pointer(value));
  } else if (key == "file") {
    file = AbsolutePath(value);
  } else if (key == "hosts") {
    hosts.push_back(parse_pasted_host(value));
  } else if (key == "allow") {
    NetRule::parse(NetAction::allow, value, source);
    allow.emplace_back(value);
  } else if (key == "token_url") {
    const std::optional<Url> url = Url::parse(value);
    if (!url || !url->origin.tls || url->path.empty())
      fail_usage("'{}' is not an https:// URL with a path", value);
    token_origin = url->origin;
    token_path = url->path + (value.ends_with('/') ? "/" : "");
  } else if (key == "encoding") {
    sends_form = choice(value, "form", "json");
  } else if (key == "client_id") {
    client_id = value;
  } else if (key == "client_secret") {
    has_client_secret = choice(value, "agent", "none");
  } else {
    fail_usage("a login has no key '{}'", key);
  }
}

void Login::validate() const {
  if (file.is_root() || hosts.empty() || access.empty())
    fail_usage("{}: the login {} needs file, hosts and access", source, name);
  if (refresh.empty() == token_origin.has_value())
    fail_usage("{}: the login {} needs both refresh and token_url, or neither", source, name);
}

}  // namespace escrow::rules
