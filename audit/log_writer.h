#pragma once

#include <ctime>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "audit/log_block.h"
#include "audit/sink.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/mutex.h"
#include "base/path.h"

struct ZSTD_CCtx_s;

namespace escrow::audit {

// Appends events to a log. The caller makes sure that a log has one writer at a time.
// Events gather in memory and a thread of the writer's own compresses them, so `record` costs a copy.
class LogWriter : public Sink {
 public:
  // Creates the log or continues it, dropping a last block that is cut short. Throws if it is damaged.
  // If events are missing from its end, a `gap` event says so for good.
  // `on_failure` is called once, from any thread, when a write fails; it must not record.
  explicit LogWriter(const AbsolutePath& path, std::function<void(const Error&)> on_failure = {});

  // Writes what is left. Call `flush` first to learn whether that worked.
  ~LogWriter() override;

  void record(const Event& event) override;
  void record_now(const Event& event) override;
  void flush();

 private:
  // Returns how many bytes are waiting.
  size_t append(const Event& event);
  void append_time() REQUIRES(pending_mutex_);
  void write_block(const std::string& lines, uint64_t events) REQUIRES(file_mutex_);
  bool wait_for_block();
  void write_in_background();

  const AbsolutePath path_;
  const std::function<void(const Error&)> on_failure_;

  // Taken before `pending_mutex_`, and held until the block is written: blocks stay in order.
  Mutex file_mutex_;
  Fd file_ GUARDED_BY(file_mutex_);
  Fd head_file_ GUARDED_BY(file_mutex_);  // opened with the first block
  LogEnd end_ GUARDED_BY(file_mutex_);
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> compressor_ GUARDED_BY(file_mutex_);

  Mutex pending_mutex_;
  ConditionVariable wake_;
  std::string pending_ GUARDED_BY(pending_mutex_);
  uint64_t events_ GUARDED_BY(pending_mutex_) = 0;
  std::time_t second_ GUARDED_BY(pending_mutex_) = 0;
  std::string second_text_ GUARDED_BY(pending_mutex_);
  std::optional<Error> failure_ GUARDED_BY(pending_mutex_);
  bool closing_ GUARDED_BY(pending_mutex_) = false;

  std::thread thread_;
};

}  // namespace escrow::audit
