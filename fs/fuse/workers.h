#pragma once

#include <functional>
#include <thread>
#include <vector>

#include "base/failure_monitor.h"
#include "base/fd.h"
#include "base/mutex.h"

struct fuse_session;

namespace escrow::fs {

inline constexpr size_t kLargestWrite = 1 << 20;
inline constexpr size_t kMostWorkers = 32;

// The threads that take requests from the kernel. One serves at a time, which is fastest, since most requests
// take less than waking a thread does. When it meets slow work, another takes over.
class Workers {
 public:
  Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  // A worker that fails disconnects the mount, since a process cannot die while its request waits.
  void start(fuse_session* session, FailureMonitor& monitor);

  // Waits for the requests in hand.
  void stop();

  // Runs `work` on the calling worker, while another serves.
  void run_slow(const std::function<void()>& work);

 private:
  void add_thread() REQUIRES(mutex_);
  void dismiss();
  void serve();
  bool await_turn();
  void await_request() const;

  fuse_session* session_ = nullptr;
  FailureMonitor* monitor_ = nullptr;
  Fd wake_;  // readable once they are to stop

  Mutex mutex_;
  ConditionVariable turn_;
  std::vector<std::thread> threads_ GUARDED_BY(mutex_);
  unsigned serving_ GUARDED_BY(mutex_) = 0;
  unsigned parked_ GUARDED_BY(mutex_) = 0;
  bool stopping_ GUARDED_BY(mutex_) = false;
};

}  // namespace escrow::fs
