#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "approvals/pending.h"
#include "base/failure_monitor.h"
#include "base/mutex.h"
#include "secrets/credentials.h"

namespace escrow::approvals {

// Notifies the person of what is pending, on a thread that starts with the first notification.
class Notifier {
 public:
  // `show` gets one line that is safe for a terminal. `command` is the policy's `notify`, and may be empty.
  Notifier(std::string session, std::string command, const secrets::Credentials& credentials,
           std::function<void(std::string)> show, FailureMonitor& monitor)
      : session_(std::move(session)),
        command_(std::move(command)),
        credentials_(credentials),
        show_(std::move(show)),
        monitor_(monitor) {}

  // Waits briefly for the queued notifications to be delivered.
  ~Notifier();

  // Never blocks. The notification is dropped if the queue is full; `escrow pending` still lists it.
  void announce(const Pending& pending);

 private:
  struct Notification {
    std::string id;
    std::string line;
    std::string json;
  };

  std::optional<Notification> next();
  void serve();
  void run_command(const Notification& notification) const;

  const std::string session_;
  const std::string command_;
  const secrets::Credentials& credentials_;
  const std::function<void(std::string)> show_;
  FailureMonitor& monitor_;

  Mutex mutex_;
  ConditionVariable changed_;
  std::deque<Notification> queue_ GUARDED_BY(mutex_);
  std::optional<std::chrono::steady_clock::time_point> closing_at_ GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace escrow::approvals
