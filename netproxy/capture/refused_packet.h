#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "rules/address.h"

namespace escrow::netproxy {

struct RefusedPacket {
  rules::Address destination;
  std::string protocol;   // "udp", "icmp", or IP's number for it
  uint16_t port = 0;      // of UDP; for a reset, the port that was closed
  bool is_reset = false;  // the firewall refused nothing: this is the kernel's refusal of a TCP connection
};

// The packets that one datagram from the firewall's log reports.
std::vector<RefusedPacket> parse_packet_log(std::string_view datagram);

}  // namespace escrow::netproxy
