#include "audit/log_block.h"

#include <endian.h>
#include <sys/stat.h>
#include <zstd.h>

#include <array>
#include <cstddef>
#include <cstring>

#include "base/error.h"
#include "base/file.h"

namespace escrow::audit {
namespace {

constexpr uint32_t kMagic = 0x184d2a5e;  // one of the sixteen that zstd skips
constexpr uint32_t kVersion = 1;

// Little-endian.
struct [[gnu::packed]] Seal {
  uint32_t magic;
  uint32_t rest_size;
  uint32_t version;
  uint32_t frame_size;
  // Without this, a damaged size would look like a torn end, and the writer would cut the log there.
  uint32_t inverted_frame_size;
  uint64_t events;
  std::array<char, kSha256Size> hash;
};
static_assert(sizeof(Seal) == kSealSize);

std::string seal_fields(uint32_t frame_size, uint64_t events) {
  const Seal seal = {htole32(kMagic),     htole32(kSealSize - 8), htole32(kVersion),
                     htole32(frame_size), htole32(~frame_size),   htole64(events)};
  return {reinterpret_cast<const char*>(&seal), offsetof(Seal, hash)};
}

}  // namespace

std::string seal_block(LogEnd& end, std::string_view frame, uint64_t events) {
  std::string block = seal_fields(frame.size(), events);
  end.hash = sha256({end.hash, block, frame});
  end.events = events;
  block.append(end.hash).append(frame);
  end.offset += static_cast<off_t>(block.size());
  return block;
}

std::optional<std::string> lines_in(std::string_view frame) {
  // zstd's two values for "unknown" are above the limit too.
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kMaxBlockText) return std::nullopt;
  std::string text(size, '\0');
  if (ZSTD_decompress(text.data(), size, frame.data(), frame.size()) != size || !text.ends_with('\n'))
    return std::nullopt;
  return text;
}

std::optional<std::string> BlockCursor::next_frame() {
  std::optional<LogEnd> after = after_next_block();
  if (!after) return std::nullopt;
  const off_t start = end_.offset + static_cast<off_t>(kSealSize);
  std::string frame = read_at(file_, start, after->offset - start, name_);
  if (sha256({end_.hash, seal_fields(frame.size(), after->events), frame}) != after->hash) {
    fail_damaged("a block does not match its hash");
  }
  end_ = std::move(*after);
  return frame;
}

bool BlockCursor::skip_block() {
  std::optional<LogEnd> after = after_next_block();
  if (!after) return false;
  end_ = std::move(*after);
  return true;
}

void BlockCursor::skip_to_end() {
  while (skip_block()) continue;
}

void BlockCursor::fail_damaged(std::string_view why) const {
  fail("the log {} is damaged at byte {}, after event {}: {}", name_, end_.offset, end_.events, why);
}

std::optional<LogEnd> BlockCursor::after_next_block() const {
  const std::string bytes = read_at(file_, end_.offset, kSealSize, name_);
  if (bytes.size() < kSealSize) return std::nullopt;
  Seal seal;
  std::memcpy(&seal, bytes.data(), kSealSize);
  if (le32toh(seal.magic) == kMagic && le32toh(seal.version) > kVersion) {
    fail("the log {} has format {}, and this escrow reads up to {}; upgrade escrow", name_,
         le32toh(seal.version), kVersion);
  }
  const uint32_t frame_size = le32toh(seal.frame_size);
  const uint64_t events = le64toh(seal.events);
  if (!bytes.starts_with(seal_fields(frame_size, events)) || frame_size > 2 * kMaxBlockText) {
    if (only_zeros_follow()) return std::nullopt;
    fail_damaged("no block starts there");
  }
  struct stat status = {};
  check(::fstat(file_, &status), "cannot examine {}", name_);
  const off_t offset = end_.offset + static_cast<off_t>(kSealSize + frame_size);
  if (offset > status.st_size) return std::nullopt;
  return LogEnd{offset, events, bytes.substr(offsetof(Seal, hash))};
}

// Some filesystems keep an append's new length through a power cut, and not its data.
bool BlockCursor::only_zeros_follow() const {
  for (off_t offset = end_.offset;;) {
    const std::string bytes = read_at(file_, offset, 1 << 16, name_);
    if (bytes.empty()) return true;
    if (bytes.find_first_not_of('\0') != std::string::npos) return false;
    offset += static_cast<off_t>(bytes.size());
  }
}

}  // namespace escrow::audit
