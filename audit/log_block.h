#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/digest.h"

// The log on disk is a run of blocks: a seal, then one zstd frame of JSON lines. The seal is a skippable
// zstd frame, so `zstd -dc` prints the lines. docs/log.md gives the layout.
namespace escrow::audit {

inline constexpr size_t kSealSize = 60;

// The most text that one block holds, and so the most that a reader allocates.
inline constexpr size_t kMaxBlockText = 32 << 20;

// Where a log ends so far.
struct LogEnd {
  off_t offset = 0;
  uint64_t events = 0;
  std::string hash = std::string(kSha256Size, '\0');

  friend bool operator==(const LogEnd&, const LogEnd&) = default;
};

// The bytes that append `frame` at `end`, which moves past them. `events` counts the whole log's.
std::string seal_block(LogEnd& end, std::string_view frame, uint64_t events);

// The text in a frame. Nothing unless that is whole lines, and at most `kMaxBlockText`.
std::optional<std::string> lines_in(std::string_view frame);

// Walks the blocks of a log, which may be growing.
class BlockCursor {
 public:
  BlockCursor(int file, std::string name, LogEnd start = {})
      : file_(file), name_(std::move(name)), end_(std::move(start)) {}

  // The next frame, checked against the chain. Nothing at the end, or at a last block that is cut short.
  // Throws for damage, and for a newer format.
  std::optional<std::string> next_frame();

  // Move by the seals alone, without checking the chain. The first is false at the end.
  bool skip_block();
  void skip_to_end();

  const LogEnd& end() const { return end_; }
  [[noreturn]] void fail_damaged(std::string_view why) const;

 private:
  std::optional<LogEnd> after_next_block() const;
  bool only_zeros_follow() const;

  int file_;
  std::string name_;
  LogEnd end_;
};

}  // namespace escrow::audit
