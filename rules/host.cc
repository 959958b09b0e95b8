#include "rules/host.h"

#include <idn2.h>

#include <algorithm>

#include "base/error.h"
#include "base/handle.h"
#include "base/late_library.h"
#include "base/text.h"

namespace escrow::rules {
namespace {

constexpr size_t kMaxName = 253;
constexpr size_t kMaxLabel = 63;

ESCROW_LATE(find_in<kLibidn2>, idn2_free);
ESCROW_LATE(find_in<kLibidn2>, idn2_to_ascii_8z);

std::optional<std::string> to_ascii(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return lower(text);
  if (text.size() > 4 * kMaxName || text.find('\0') != std::string_view::npos) return std::nullopt;
  char* converted = nullptr;
  const int result = idn2_to_ascii_8z(std::string(text).c_str(), &converted, IDN2_NONTRANSITIONAL);
  const Handle<char, idn2_free> owner(converted);
  return result == IDN2_OK ? std::optional(lower(converted)) : std::nullopt;
}

bool is_label(std::string_view label) {
  return !label.empty() && label.size() <= kMaxLabel && label.front() != '-' &&
         label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string_view::npos;
}

bool is_number(std::string_view label) {
  const bool hexadecimal = label.starts_with("0x");
  return label.find_first_not_of(hexadecimal ? "0123456789abcdef" : "0123456789", hexadecimal ? 2 : 0) ==
         std::string_view::npos;
}

Authority parse_pattern(std::string_view text) {
  const bool wildcard = text.starts_with("*.");
  const std::string_view rest = text.substr(wildcard ? 2 : 0);
  if (rest.find('*') != std::string_view::npos) {
    fail_usage("'{}' is not a host: a * may stand only at the start, as in *.example.com", text);
  }
  auto authority = Authority::parse(rest);
  if (!authority || (wildcard && authority->host.address())) {
    fail_usage(
        "'{}' is not a host: write a name such as example.com or *.example.com, or an address such as "
        "192.0.2.1 or [2001:db8::1], and after a colon any port from 1 to 65535",
        text);
  }
  return std::move(*authority);
}

}  // namespace

std::optional<Host> Host::parse(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']') && text.find(':') != std::string_view::npos) {
    const auto address = Address::parse(text.substr(1, text.size() - 2));
    return address ? std::optional(Host(*address)) : std::nullopt;
  }
  if (const auto address = Address::parse(text)) return Host(*address);

  auto name = to_ascii(text);
  if (!name) return std::nullopt;
  if (name->ends_with('.')) name->pop_back();
  if (name->empty() || name->size() > kMaxName) return std::nullopt;
  const auto labels = split(*name, '.');
  if (!std::ranges::all_of(labels, is_label) || is_number(labels.back())) return std::nullopt;
  return Host(std::move(*name));
}

std::string Host::with_port(uint16_t port, uint16_t usual_port) const {
  const std::string host = address_ && !address_->is_v4() ? '[' + text_ + ']' : text_;
  return port == usual_port ? host : fmt::format("{}:{}", host, port);
}

bool Host::is_local() const {
  if (address_) return address_->special_use() == "loopback";
  return text_ == "localhost" || text_.ends_with(".localhost");
}

std::optional<uint16_t> parse_port(std::string_view text) {
  const auto number = parse_number(text);
  if (!number || *number == 0 || *number > UINT16_MAX) return std::nullopt;
  return static_cast<uint16_t>(*number);
}

std::optional<Authority> Authority::parse(std::string_view text) {
  std::optional<uint16_t> port;
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && colon > 0 && (text.find(':') == colon || text[colon - 1] == ']')) {
    port = parse_port(text.substr(colon + 1));
    if (!port) return std::nullopt;
    text = text.substr(0, colon);
  }
  auto host = Host::parse(text);
  if (!host) return std::nullopt;
  return Authority{std::move(*host), port};
}

HostPattern::HostPattern(std::string_view text) : HostPattern(parse_pattern(text), text.starts_with("*.")) {}

HostPattern::HostPattern(Authority authority, bool wildcard)
    : base_(std::move(authority.host)), port_(authority.port), wildcard_(wildcard) {}

bool HostPattern::matches(const Host& host) const {
  if (!wildcard_) return host == base_ || (host.is_local() && base_.is_local());
  const std::string& name = host.str();
  const std::string& domain = base_.str();
  return name.size() > domain.size() && name.ends_with(domain) &&
         name[name.size() - domain.size() - 1] == '.';
}

bool HostPattern::overlaps(const HostPattern& other) const {
  if (base_ == other.base_) return wildcard_ == other.wildcard_;
  return matches(other.base_) || other.matches(base_);
}

std::string HostPattern::str() const {
  return (wildcard_ ? "*." : "") + base_.with_port(port_.value_or(0));
}

HostPattern parse_pasted_host(std::string_view text) {
  constexpr std::string_view kScheme = "https://";
  text = trim(text);
  if (equal_ignoring_case(text.substr(0, kScheme.size()), kScheme)) text.remove_prefix(kScheme.size());
  if (text.ends_with('/')) text.remove_suffix(1);
  return HostPattern(text);
}

}  // namespace escrow::rules
