#pragma once

#include <cstddef>

namespace escrow::netproxy {

// Adds one to a count for as long as it lives.
class Counted {
 public:
  explicit Counted(size_t& count) : count_(++count) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  size_t& count_;
};

}  // namespace escrow::netproxy
