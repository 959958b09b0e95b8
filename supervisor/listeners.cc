#include "supervisor/listeners.h"

#include <fcntl.h>

#include <sstream>
#include <string>

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"

namespace escrow::supervisor {

std::set<uint16_t> listening_ports(int proc) {
  constexpr std::string_view kListening = "0A";
  constexpr size_t kLargestTable = 256 << 20;
  std::set<uint16_t> ports;
  for (const char* name : {"1/net/tcp", "1/net/tcp6"}) {
    const Fd file(::openat(proc, name, O_RDONLY | O_CLOEXEC));
    if (!file) continue;  // no IPv6
    const std::string table = read_all(file.get(), kLargestTable, "the sandbox's table of sockets");
    for (const std::string_view line : split(table, '\n')) {
      std::string slot;
      std::string local;  // ADDRESS:PORT, in hexadecimal
      std::string remote;
      std::string state;
      std::istringstream(std::string(line)) >> slot >> local >> remote >> state;
      if (state == kListening)
        ports.insert(static_cast<uint16_t>(parse_number(split(local, ':').back(), 16).value_or(0)));
    }
  }
  return ports;
}

}  // namespace escrow::supervisor
