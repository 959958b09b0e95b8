#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/fd.h"
#include "base/path.h"

namespace escrow::supervisor {

// Splits one limit between the session's store and the sandbox's tmpfs: whatever the store takes, the tmpfs
// shrinks by. So the kernel enforces its part, and the sum is never exceeded. One thread at a time may
// resize.
class DiskQuota {
 public:
  // With no `limit`, the run may add nine tenths of what is free under `store`.
  // `tmp` is the tmpfs, and `settings` are contexts from fspick(2) on it.
  DiskQuota(std::optional<uint64_t> limit, const AbsolutePath& store, int tmp, std::vector<Fd> settings);

  // Returns whether the store may hold `total` bytes.
  bool resize_store(uint64_t total);

  uint64_t limit() const { return limit_; }
  uint64_t tmp_used() const;
  bool tmp_is_full() const;

 private:
  bool resize_tmp(uint64_t size);

  const int tmp_;
  std::vector<Fd> settings_;
  const uint64_t limit_;
  const uint64_t largest_tmp_;  // the kernel's default, half of the memory
  uint64_t tmp_size_;
  std::optional<uint64_t> exempt_;  // what the store held before, if that does not count
};

}  // namespace escrow::supervisor
