#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "approvals/pending.h"
#include "base/failure_monitor.h"
#include "secrets/credentials.h"

namespace escrow::approvals {

// Tells the person that something waits, on a thread of its own, which starts with the first news.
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

  // Gives what is left a moment to be told.
  ~Notifier();

  // Never waits. News is dropped while too much of it is untold; `pending` lists everything.
  void announce(const Pending& pending);

 private:
  struct News {
    std::string id;
    std::string line;
    std::string json;
  };

  void serve();
  void run_command(const News& news) const;

  const std::string session_;
  const std::string command_;
  const secrets::Credentials& credentials_;
  const std::function<void(std::string)> show_;
  FailureMonitor& monitor_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<News> untold_;
  std::optional<std::chrono::steady_clock::time_point> closing_at_;
  std::thread thread_;
};

}  // namespace escrow::approvals
