#pragma once

#include <cstdint>
#include <set>

namespace escrow::supervisor {

// The TCP ports on which something listens in a network namespace. `proc` is a /proc whose process 1 is in
// it.
std::set<uint16_t> listening_ports(int proc);

}  // namespace escrow::supervisor
