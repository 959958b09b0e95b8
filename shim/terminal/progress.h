#pragma once

#include <unistd.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <thread>

#include "base/mutex.h"

namespace escrow::terminal {

// One line that says how far a job is. It appears on a terminal once the job has taken a second, and is wiped
// at its end. A thread of its own draws it, so one long step shows too.
class ProgressLine {
 public:
  explicit ProgressLine(std::string_view activity, int stream = STDERR_FILENO);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { finish(); }

  // `activity` is escrow's own text. `total` is 0 while it is unknown.
  void report(std::string_view activity, uint64_t done, uint64_t total);

  // `report`, as a callback.
  auto reporter() { return std::bind_front(&ProgressLine::report, this); }

  // Wipes the line. Call it before writing anything else to the terminal.
  void finish();

 private:
  void draw();

  const int stream_;
  Mutex mutex_;
  ConditionVariable finishing_;
  bool finished_ GUARDED_BY(mutex_) = false;
  std::string activity_ GUARDED_BY(mutex_);
  uint64_t done_ GUARDED_BY(mutex_) = 0;
  uint64_t total_ GUARDED_BY(mutex_) = 0;
  std::thread thread_;
};

}  // namespace escrow::terminal
