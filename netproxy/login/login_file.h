#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "rules/login.h"
#include "secrets/placeholder.h"

// An agent's login file, and the messages of an OAuth refresh (RFC 6749, section 6). No error quotes either.
namespace escrow::netproxy {

inline constexpr size_t kLargestLoginFile = 1 << 20;

struct Tokens {
  std::string access;
  std::string refresh;
  std::string id;
  std::optional<int64_t> expires_ms;
  std::string scope;

  bool expired() const;
};

// Nothing if the user is not logged in, or the file cannot be understood.
std::optional<Tokens> read_tokens(const rules::Login& login);
std::optional<Tokens> parse_tokens(const rules::Login& login, std::string_view file);

// The text of a login file with new tokens. Nothing unless `file` is a JSON object with a place for them.
std::optional<std::string> with_tokens(const rules::Login& login, std::string_view file,
                                       const Tokens& tokens);

// A JWT keeps its claims, which agents read, and loses its signature.
std::string stand_in_for(std::string_view token, const secrets::Placeholders& placeholders);

// The file as the command sees it: stand-ins for the tokens of `logins`, and of the rest only what they show.
std::string shown_file(std::span<const std::pair<const rules::Login*, Tokens>> logins,
                       const secrets::Placeholders& placeholders);

// A field of the agent's request, in JSON or as a form; empty if it has none.
std::string field_of(std::string_view request, std::string_view name);

std::string refresh_request(const rules::Login& login, const Tokens& tokens, std::string_view client_secret);

// What the server left out stays as in `old`. Throws if there is no access token.
Tokens parse_refresh_reply(std::string_view reply, const Tokens& old);
std::string refresh_reply(const Tokens& tokens, const secrets::Placeholders& placeholders);

}  // namespace escrow::netproxy
