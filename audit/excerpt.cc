#include "audit/excerpt.h"

#include <fcntl.h>
#include <zstd.h>

#include <cstring>
#include <utility>

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/file.h"

namespace escrow::audit {
namespace {

constexpr uint64_t kExcerptVersion = 1;
constexpr size_t kExcerptFrameText = 1 << 20;
constexpr size_t kLargestExcerpt = 1 << 30;

// In this machine's byte order. A digest follows, and then the zstd frames.
struct ExcerptHeader {
  uint64_t version = kExcerptVersion;
  uint64_t last_block = 0;
  uint64_t events = 0;

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
};

void visit_lines(std::string_view text, const std::function<void(const Record&)>& visit) {
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    visit(Record(text.substr(0, end)));
}

}  // namespace

Excerpt::Excerpt(AbsolutePath log, std::string_view filter) : log_(std::move(log)), filter_(filter) {}

LogEnd Excerpt::end_of_block(off_t block) const {
  const Fd file = open_file(log_, O_RDONLY);
  BlockCursor cursor(file.get(), log_.str(), {.offset = block});
  if (!cursor.skip_block()) cursor.fail_damaged("it has become shorter");
  return cursor.end();
}

LogEnd Excerpt::load() {
  constexpr size_t kStart = sizeof(ExcerptHeader) + kSha256Size;
  try {
    std::string bytes = read_file(path(), kLargestExcerpt).value_or("");
    if (bytes.size() < kStart) return {};
    ExcerptHeader header;
    std::memcpy(&header, bytes.data(), sizeof header);
    if (header.version != kExcerptVersion) return {};
    LogEnd end = end_of_block(static_cast<off_t>(header.last_block));
    const std::string digest = bytes.substr(sizeof header, kSha256Size);
    bytes.erase(0, kStart);
    if (digest != sha256({header.bytes(), end.hash, filter_, bytes})) return {};
    frames_ = std::move(bytes);
    size_ = header.events;
    return end;
  } catch (const Error& error) {
    diagnose("an excerpt is not used: {}", error.what());
    return {};
  }
}

// In place and with no sync: the digest tells a file that is half written.
void Excerpt::save(off_t last_block) {
  compress_pending();
  const ExcerptHeader header = {.last_block = static_cast<uint64_t>(last_block), .events = size_};
  const std::string digest = sha256({header.bytes(), end_of_block(last_block).hash, filter_, frames_});
  const Fd file = open_file(path(), O_WRONLY | O_CREAT | O_TRUNC);
  for (const std::string_view part : {header.bytes(), std::string_view(digest), std::string_view(frames_)})
    write_all(file.get(), part, path().str());
}

void Excerpt::add(const Record& record) {
  pending_.append(record.line()).push_back('\n');
  ++size_;
  if (pending_.size() >= kExcerptFrameText) compress_pending();
}

void Excerpt::compress_pending() {
  if (pending_.empty()) return;
  std::string frame(ZSTD_compressBound(pending_.size()), '\0');
  const size_t size = ZSTD_compress(frame.data(), frame.size(), pending_.data(), pending_.size(), 1);
  if (ZSTD_isError(size)) fail("cannot compress events: {}", ZSTD_getErrorName(size));
  frames_.append(frame, 0, size);
  pending_.clear();
}

void Excerpt::for_each(const std::function<void(const Record&)>& visit) const {
  for (std::string_view rest = frames_; !rest.empty();) {
    const std::string_view frame = rest.substr(0, ZSTD_findFrameCompressedSize(rest.data(), rest.size()));
    const std::optional<std::string> text = lines_in(frame);
    if (!text) fail("{} is damaged; remove it", path().str());
    visit_lines(*text, visit);
    rest.remove_prefix(frame.size());
  }
  visit_lines(pending_, visit);
}

}  // namespace escrow::audit
