#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fd.h"

// What the sandbox's processes use, read from `proc`, a descriptor of its /proc. Init is left out.
namespace escrow::sandbox {

// Threads count too, as they do for the kernel.
uint64_t count_tasks(int proc);

struct MemoryUse {
  uint64_t private_bytes = 0;  // in memory or swapped out; pages that a fork shares count once
  uint64_t shared_bytes = 0;   // mapped from /tmp, /dev/shm and the like
  Fd largest;                  // the directory of the process that uses most, which takes signals
  std::string largest_name;
};

// Unless `exact`, shared pages count for each process that maps them, at a small part of the cost.
MemoryUse measure_memory(int proc, bool exact);

// The number after `key` at the start of a line of one of the kernel's tables, or 0.
uint64_t table_value(std::string_view table, std::string_view key);

}  // namespace escrow::sandbox
