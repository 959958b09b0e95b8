#pragma once

#include <string>
#include <string_view>
#include <vector>

// Reads the files in which people keep settings by their common look, `KEY=VALUE` or `KEY: VALUE`, and not by
// the grammar of each: dotenv, npmrc, INI, git's config, TOML, YAML and JSON. No text is malformed.
namespace escrow::secrets {

struct Span {
  size_t start = 0;
  size_t end = 0;

  std::string_view of(std::string_view text) const { return text.substr(start, end - start); }
};

// In order, with those that overlap made one.
std::vector<Span> merged(std::vector<Span> spans);

struct Assignment {
  std::string_view key;
  Span value;  // without its quotes
};

// Those that start a line, in order.
std::vector<Assignment> assignments_in(std::string_view text);

// The values whose keys or options name a credential, the passwords in URLs, the secret parts of webhooks,
// and JSON web tokens. In order, and none overlaps another.
std::vector<Span> credentials_by_place(std::string_view text);

// For each position, in ascending order: the sections and keys that it stands under, and the hosts in its
// line.
std::vector<std::string> places_of(std::string_view text, const std::vector<size_t>& positions);

}  // namespace escrow::secrets
