#include "netproxy/capture/refused_packet.h"

#include <netinet/in.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
// libnl's headers must come first.
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>

#include <optional>

namespace escrow::netproxy {
namespace {

std::optional<RefusedPacket> parse_packet(std::string_view packet) {
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(packet[at]); };
  if (packet.size() < 20) return std::nullopt;
  const bool v4 = byte(0) >> 4 == 4;
  const size_t header = v4 ? 4 * (byte(0) & 15) : 40;
  if (packet.size() < header) return std::nullopt;

  RefusedPacket refused{rules::Address(v4 ? packet.substr(16, 4) : packet.substr(24, 16))};
  const uint8_t protocol = byte(v4 ? 9 : 6);
  if (protocol == IPPROTO_UDP) {
    refused.protocol = "udp";
    if (packet.size() >= header + 4) refused.port = byte(header + 2) << 8 | byte(header + 3);
  } else if (protocol == IPPROTO_TCP) {
    refused.is_reset = true;
    if (packet.size() >= header + 2) refused.port = byte(header) << 8 | byte(header + 1);
  } else {
    const bool icmp = protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6;
    refused.protocol = icmp ? "icmp" : std::to_string(protocol);
  }
  return refused;
}

}  // namespace

std::vector<RefusedPacket> parse_packet_log(std::string_view datagram) {
  std::vector<RefusedPacket> packets;
  std::string aligned(datagram);
  int left = static_cast<int>(aligned.size());
  for (auto* message = reinterpret_cast<nlmsghdr*>(aligned.data()); nlmsg_ok(message, left);
       message = nlmsg_next(message, &left)) {
    if (message->nlmsg_type != (NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_PACKET)) continue;
    const nlattr* payload = nlmsg_find_attr(message, sizeof(nfgenmsg), NFULA_PAYLOAD);
    if (payload == nullptr) continue;
    const std::string_view packet(static_cast<const char*>(nla_data(payload)), nla_len(payload));
    if (auto refused = parse_packet(packet)) packets.push_back(std::move(*refused));
  }
  return packets;
}

}  // namespace escrow::netproxy
