#include "base/failure_monitor.h"

#include <pthread.h>

#include <csignal>

#include "base/at_exit.h"
#include "base/diagnostics.h"

namespace escrow {

void FailureMonitor::report(const std::exception& cause, std::string_view consequence) {
  std::string text = fmt::format("{}. {}", cause.what(), consequence);
  diagnose("{}", text);
  {
    const MutexLock lock(mutex_);
    if (failure_) return;
    failure_ = std::move(text);
  }
  end_run_();
}

std::thread FailureMonitor::start_thread(std::string name, std::string_view consequence,
                                         std::function<void()> body) {
  // A new thread inherits its signal mask, so it is set around the start.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const AtExit restore([&] { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  return std::thread(
      [this, name = std::move(name), consequence = std::string(consequence), body = std::move(body)] {
        ::pthread_setname_np(::pthread_self(), name.c_str());
        try {
          body();
        } catch (const std::exception& error) {
          report(error, consequence);
        }
      });
}

std::optional<std::string> FailureMonitor::failure() const {
  const MutexLock lock(mutex_);
  return failure_;
}

}  // namespace escrow
