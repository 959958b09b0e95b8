#include "audit/log_writer.h"

#include <fcntl.h>
#include <zstd.h>

#include <array>
#include <chrono>
#include <iterator>
#include <utility>

#include "audit/encoding.h"
#include "audit/log_head.h"
#include "base/diagnostics.h"
#include "base/file.h"

namespace escrow::audit {
namespace {

// A block is written when it is this old or this large.
constexpr std::chrono::milliseconds kDelay(100);
constexpr size_t kBlockText = 256 << 10;

// With this much waiting, the disk is behind: whoever records does the writing, and so slows down.
constexpr size_t kMaxPending = 4 << 20;

constexpr int kCompressionLevel = 1;

// Why a log that ends at `end` is not whole; empty if it is. A crash may leave the head a block behind.
std::string loss_in(const LogEnd& end, const std::optional<LogEnd>& head) {
  if (!head) return end.events == 0 ? "" : "the file with its head was missing or damaged";
  if (head->events > end.events) return fmt::format("it was cut off, having had {} events", head->events);
  return head->events == end.events && *head != end ? "it did not match its head" : "";
}

}  // namespace

LogWriter::LogWriter(const AbsolutePath& path, std::function<void(const Error&)> on_failure)
    : path_(path),
      on_failure_(std::move(on_failure)),
      file_(open_file(path, O_RDWR | O_CREAT | O_APPEND)),
      compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!compressor_) throw std::bad_alloc();
  BlockCursor cursor(file_.get(), path.str());
  cursor.skip_to_end();
  end_ = cursor.end();
  events_ = end_.events;
  if (::lseek(file_.get(), 0, SEEK_END) > end_.offset) {
    check(::ftruncate(file_.get(), end_.offset), "cannot drop the torn end of {}", path.str());
  }
  if (const std::string loss = loss_in(end_, read_head(path)); !loss.empty()) append(Gap{loss});
  thread_ = std::thread([this] { write_in_background(); });
}

LogWriter::~LogWriter() {
  {
    const MutexLock lock(pending_mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void LogWriter::record(const Event& event) {
  if (append(event) >= kMaxPending) flush();
}

void LogWriter::record_now(const Event& event) {
  append(event);
  flush();
}

void LogWriter::flush() {
  const MutexLock file_lock(file_mutex_);
  std::string lines;
  uint64_t events = 0;
  {
    const MutexLock lock(pending_mutex_);
    if (failure_) throw Error(*failure_);
    if (pending_.empty()) return;
    lines = std::exchange(pending_, {});
    events = events_;
  }
  try {
    write_block(lines, events);
  } catch (const std::exception& cause) {
    const auto* const known = dynamic_cast<const Error*>(&cause);
    const Error error = known ? *known : Error(fmt::format("cannot write the log: {}", cause.what()));
    {
      const MutexLock lock(pending_mutex_);
      failure_ = error;
    }
    if (on_failure_) on_failure_(error);
    throw Error(error);
  }
}

size_t LogWriter::append(const Event& event) {
  const std::string members = encode(event);
  if (members.size() > kMaxBlockText / 2) throw Error("an event is too large for the log", E2BIG);
  const MutexLock lock(pending_mutex_);
  if (failure_) throw Error(*failure_);
  const size_t before = pending_.size();
  pending_.append("{\"seq\":").append(std::to_string(++events_)).append(",\"time\":\"");
  append_time();
  pending_.append("\",").append(members).append("}\n");
  if (before == 0 || (before < kBlockText && pending_.size() >= kBlockText)) wake_.notify_one();
  return pending_.size();
}

void LogWriter::append_time() {
  timespec now = {};
  ::clock_gettime(CLOCK_REALTIME, &now);
  if (now.tv_sec != second_) {
    std::tm parts = {};
    std::array<char, 32> text;
    second_ = now.tv_sec;
    second_text_.assign(text.data(),
                        std::strftime(text.data(), text.size(), "%FT%T", ::gmtime_r(&second_, &parts)));
  }
  fmt::format_to(std::back_inserter(pending_), "{}.{:03}Z", second_text_, now.tv_nsec / 1000000);
}

void LogWriter::write_block(const std::string& lines, uint64_t events) {
  std::string frame(ZSTD_compressBound(lines.size()), '\0');
  const size_t size = ZSTD_compressCCtx(compressor_.get(), frame.data(), frame.size(), lines.data(),
                                        lines.size(), kCompressionLevel);
  if (ZSTD_isError(size)) fail("cannot compress the log: {}", ZSTD_getErrorName(size));
  frame.resize(size);
  if (!head_file_) {
    head_file_ = open_file(head_path(path_), O_WRONLY | O_CREAT);
    if (end_.events == 0) write_head(head_file_.get(), end_, path_);
  }
  write_all(file_.get(), seal_block(end_, frame, events), "the log " + path_.str());
  write_head(head_file_.get(), end_, path_);
}

// Waits until a block is old or large enough. Returns false if it is the last.
bool LogWriter::wait_for_block() {
  const MutexLock lock(pending_mutex_);
  while (!closing_ && pending_.empty()) wake_.wait(pending_mutex_);
  const auto deadline = std::chrono::steady_clock::now() + kDelay;
  while (!closing_ && pending_.size() < kBlockText && wake_.wait_until(pending_mutex_, deadline)) {
  }
  return !closing_;
}

void LogWriter::write_in_background() {
  try {
    for (bool more = true; more; flush()) more = wait_for_block();
  } catch (const Error& error) {
    // Every later call throws it again.
    diagnose("{}", error.what());
  }
}

}  // namespace escrow::audit
