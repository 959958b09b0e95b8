#include "shim/terminal/progress.h"

#include <fmt/format.h>

#include <chrono>

#include "base/text.h"
#include "shim/terminal/pipe_relay.h"

namespace escrow::terminal {
namespace {

constexpr std::chrono::milliseconds kSilence(1000);
constexpr std::chrono::milliseconds kRedraw(100);

// A job in the background must not write over the shell's prompt.
bool is_in_foreground(int terminal) {
  const pid_t group = ::tcgetpgrp(terminal);
  return group <= 0 || group == ::getpgrp();
}

}  // namespace

ProgressLine::ProgressLine(std::string_view activity, int stream) : stream_(stream), activity_(activity) {
  if (::isatty(stream) != 0) thread_ = std::thread([this] { draw(); });
}

void ProgressLine::report(std::string_view activity, uint64_t done, uint64_t total) {
  const MutexLock lock(mutex_);
  activity_ = activity;
  done_ = done;
  total_ = total;
}

void ProgressLine::finish() {
  if (!thread_.joinable()) return;
  {
    const MutexLock lock(mutex_);
    finished_ = true;
  }
  finishing_.notify_one();
  thread_.join();
}

// Spaces do the wiping, which any terminal understands.
void ProgressLine::draw() {
  size_t width = 0;
  const MutexLock lock(mutex_);
  for (auto pause = kSilence;; pause = kRedraw) {
    const auto deadline = std::chrono::steady_clock::now() + pause;
    while (!finished_ && finishing_.wait_until(mutex_, deadline)) {
    }
    if (finished_) break;
    if (!is_in_foreground(stream_)) continue;
    const std::string text = total_ == 0 ? activity_ + "..."
                                         : fmt::format("{}: {}% ({} of {})", activity_, done_ * 100 / total_,
                                                       with_commas(done_), with_commas(total_));
    width = std::max(width, text.size());
    const MutexUnlock unlock(mutex_);
    write_through(stream_, fmt::format("\r{:{}}", text, width));
  }
  if (width > 0) write_through(stream_, fmt::format("\r{:{}}\r", "", width));
}

}  // namespace escrow::terminal
