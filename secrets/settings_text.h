#pragma once

#include <string>
#include <string_view>
#include <vector>

// Reads settings by their common look, `KEY=VALUE` or `KEY: VALUE`, with no grammar. No text is malformed.
// Sessions of `MaskVersion::by_line` depend on the exact results, so new rules go in value_patterns.cc.
namespace escrow::secrets {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

struct Span {
  size_t start = 0;
  size_t end = 0;

  size_t size() const { return end - start; }
  std::string_view of(std::string_view text) const { return text.substr(start, size()); }
};

// In order, with those that overlap made one.
std::vector<Span> merged(std::vector<Span> spans);

// Both give the size of the text if they reach its end.
size_t end_of_line(std::string_view text, size_t at);
size_t skip(std::string_view text, size_t at, std::string_view set);

// `start`, or the position after the `Bearer `, `Basic ` or `token ` that stands there.
size_t after_scheme(std::string_view text, size_t start);

// The values whose keys or options name a credential, the passwords in URLs, the secret parts of webhooks,
// and JSON web tokens. In order, and none overlaps another.
std::vector<Span> credentials_by_place(std::string_view text);

// For each span, in ascending order: the sections and keys that it stands under, and the hosts in its line.
std::vector<std::string> places_of(std::string_view text, const std::vector<Span>& spans);

}  // namespace escrow::secrets
