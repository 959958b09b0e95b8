#pragma once

#include <cstdint>

namespace escrow::netproxy {

// Bytes, as the command sees them.
struct Traffic {
  uint64_t sent = 0;
  uint64_t received = 0;
};

// What a model's replies say that they have cost. Input includes what came from a cache.
struct ModelTokens {
  uint64_t input = 0;
  uint64_t output = 0;

  uint64_t total() const { return input + output; }
};

}  // namespace escrow::netproxy
