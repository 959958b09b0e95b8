#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "fs/overlay/overlay.h"

// The contents of open regular files, through bounded buffers. No file's offset matters. Failures throw.
namespace escrow::fs {

inline constexpr uint64_t kWholeFile = std::numeric_limits<uint64_t>::max();

// Larger text is neither merged nor has its base kept.
inline constexpr uint64_t kLargestMerge = 8 << 20;

// Fills the empty file `to` with at most `limit` bytes of `from`. Shares blocks where the disk can, and
// keeps holes.
void copy_contents(int from, int to, uint64_t limit = kWholeFile);

bool same_contents(int first, int second);
void stream_contents(int file, const Output& output);
std::string whole_contents(int file);

// 64 bits of the SHA-256 of a file that fits in memory. Never 0.
uint64_t digest_of(int file);

// Writes all of `bytes`, or as many as fit if that is at least one.
size_t write_at(int file, std::string_view bytes, uint64_t offset);

// As git judges it: by a NUL among the first 8,000 bytes.
bool is_binary(std::string_view contents);
bool is_binary_file(int file);

}  // namespace escrow::fs
