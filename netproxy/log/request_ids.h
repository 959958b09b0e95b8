#pragma once

#include <atomic>
#include <cstdint>

namespace escrow::netproxy {

// The numbers that tie a request's events together in the log. Safe from any thread.
class RequestIds {
 public:
  explicit RequestIds(uint64_t last = 0) : last_(last) {}

  uint64_t next() { return ++last_; }

 private:
  std::atomic<uint64_t> last_;
};

}  // namespace escrow::netproxy
