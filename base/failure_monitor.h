#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "base/mutex.h"

namespace escrow {

// Ends a run when a part that it cannot do without fails, and keeps the first reason. Safe from any thread.
class FailureMonitor {
 public:
  // `end_run` is called at most once, on the thread that failed. It must not wait.
  explicit FailureMonitor(std::function<void()> end_run) : end_run_(std::move(end_run)) {}

  // `consequence` is a sentence without its full stop, such as "The proxy could not go on".
  void report(const std::exception& cause, std::string_view consequence);

  // Starts a thread that takes no signal, and reports what `body` throws. `name` has at most 15 bytes. Join
  // the thread before the monitor is destroyed.
  std::thread start_thread(std::string name, std::string_view consequence, std::function<void()> body);

  // "CAUSE. CONSEQUENCE"
  std::optional<std::string> failure() const;

 private:
  const std::function<void()> end_run_;
  mutable Mutex mutex_;
  std::optional<std::string> failure_ GUARDED_BY(mutex_);
};

}  // namespace escrow
