#include "rules/address.h"

#include <arpa/inet.h>

#include <array>
#include <cassert>
#include <vector>

#include "base/text.h"

namespace escrow::rules {
namespace {

using namespace std::string_view_literals;

constexpr auto kMappedPrefix = "\0\0\0\0\0\0\0\0\0\0\xff\xff"sv;
constexpr auto kNat64Prefix = "\0\x64\xff\x9b\0\0\0\0\0\0\0\0"sv;

// After IANA's special-purpose registries. The first match names the use; an empty name means ordinary.
constexpr std::pair<std::string_view, std::string_view> kUses[] = {
    {"0.0.0.0/8", "unspecified"},
    {"10.0.0.0/8", "private"},
    {"100.100.100.200", "cloud platform"},
    {"100.64.0.0/10", "shared"},
    {"127.0.0.0/8", "loopback"},
    {"168.63.129.16", "cloud platform"},  // Azure serves its machines from public space
    {"169.254.0.0/16", "link-local"},
    {"172.16.0.0/12", "private"},
    {"192.0.0.0/24", "reserved"},
    {"192.0.2.0/24", "documentation"},
    {"192.88.99.0/24", "reserved"},
    {"192.168.0.0/16", "private"},
    {"198.18.0.0/15", "benchmarking"},
    {"198.51.100.0/24", "documentation"},
    {"203.0.113.0/24", "documentation"},
    {"224.0.0.0/4", "multicast"},
    {"240.0.0.0/4", "reserved"},
    {"0.0.0.0/0", ""},
    {"::", "unspecified"},
    {"::1", "loopback"},
    {"2001::/23", "reserved"},
    {"2001:db8::/32", "documentation"},
    {"2002::/16", "6to4"},
    {"3fff::/20", "documentation"},
    {"2000::/3", ""},
    {"fd00:ec2::/32", "cloud platform"},
    {"fc00::/7", "private"},
    {"fe80::/10", "link-local"},
    {"ff00::/8", "multicast"},
};

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const bool v6 = text.find(':') != std::string_view::npos;
  std::array<char, 16> bytes{};
  if (::inet_pton(v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes.data()) != 1) return std::nullopt;
  return Address({bytes.data(), v6 ? 16U : 4U});
}

Address::Address(std::string_view bytes)
    : bytes_(bytes.starts_with(kMappedPrefix) ? bytes.substr(kMappedPrefix.size()) : bytes) {
  assert(bytes_.size() == 4 || bytes_.size() == 16);
}

std::string Address::str() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(is_v4() ? AF_INET : AF_INET6, bytes_.data(), text.data(), text.size());
}

std::optional<std::string_view> Address::special_use() const {
  // On an IPv6-only network this is how every IPv4 server is reached.
  if (bytes_.starts_with(kNat64Prefix)) return Address(bytes_.substr(kNat64Prefix.size())).special_use();
  for (const auto& [subnet, use] : kUses) {
    if (Subnet::parse(subnet)->contains(*this)) return use.empty() ? std::nullopt : std::optional(use);
  }
  return "reserved";
}

std::optional<Subnet> Subnet::parse(std::string_view text) {
  const size_t slash = text.find('/');
  const auto base = Address::parse(text.substr(0, slash));
  if (!base) return std::nullopt;
  const size_t most = base->bytes().size() * 8;
  const auto bits = slash == std::string_view::npos ? most : parse_number(text.substr(slash + 1));
  if (!bits || *bits > most) return std::nullopt;
  return Subnet(*base, *bits);
}

bool Subnet::contains(const Address& address) const {
  const std::string& ours = base_.bytes();
  const std::string& theirs = address.bytes();
  const size_t whole = bits_ / 8;
  if (ours.size() != theirs.size() || ours.compare(0, whole, theirs, 0, whole) != 0) return false;
  return bits_ % 8 == 0 || static_cast<unsigned char>(ours[whole] ^ theirs[whole]) >> (8 - bits_ % 8) == 0;
}

}  // namespace escrow::rules
