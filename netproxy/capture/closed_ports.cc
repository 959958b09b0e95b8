#include "netproxy/capture/closed_ports.h"

#include <fstream>
#include <string>
#include <vector>

#include "base/text.h"

namespace escrow::netproxy {
namespace {

// A command that polls or scans ports must not make the proxy read the table each time.
constexpr std::chrono::milliseconds kTableLifetime(250);

// The kernel prints an address as 32-bit words in the machine's byte order, which is little-endian here.
bool is_local_or_any(std::string_view hex) {
  return hex.find_first_not_of('0') == std::string_view::npos || hex == "00000000000000000000000001000000" ||
         (hex.size() == 8 && hex.ends_with("7F"));
}

std::set<uint16_t> ports_listening_on_localhost() {
  constexpr size_t kLocalColumn = 1, kStateColumn = 3;
  constexpr std::string_view kListening = "0A";
  std::set<uint16_t> ports;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    table.ignore(1024, '\n');
    for (std::string row; std::getline(table, row);) {
      std::vector<std::string_view> columns = split(row, ' ');
      std::erase(columns, "");
      if (columns.size() <= kStateColumn || columns[kStateColumn] != kListening)
        break;  // listeners come first
      const std::vector<std::string_view> local = split(columns[kLocalColumn], ':');
      if (is_local_or_any(local.front())) ports.insert(parse_number(local.back(), 16).value_or(0));
    }
  }
  return ports;
}

}  // namespace

bool ClosedPorts::is_news(uint16_t port) {
  if (reported_.contains(port)) return false;
  if (const auto now = std::chrono::steady_clock::now(); now - read_at_ > kTableLifetime) {
    open_outside_ = ports_listening_on_localhost();
    read_at_ = now;
  }
  return open_outside_.contains(port) && reported_.insert(port).second;
}

}  // namespace escrow::netproxy
