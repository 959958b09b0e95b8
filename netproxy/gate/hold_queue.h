#pragma once

#include <deque>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "netproxy/gate/approver.h"
#include "netproxy/io/task.h"

namespace escrow::netproxy {

// Calls `Approver::hold`, which waits for the disk, off the event loop: on a thread that starts with the
// first request, and in the order in which the requests came.
class HoldQueue {
 public:
  explicit HoldQueue(Approver* approver) : approver_(approver) {}
  ~HoldQueue() { finish(); }

  // Returns or throws what `Approver::hold` does. Once the task has started, cancelling it ends only the
  // wait. Throws a `Refusal` while the disk is too far behind.
  Task<std::string> add(BufferedRequest buffered, std::vector<Reason> reasons);

  // Returns when all that was added is stored. Call it once the loop has ended.
  void finish();

 private:
  struct Job;

  std::shared_ptr<Job> enqueue(BufferedRequest buffered, std::vector<Reason> reasons);
  void store_all();

  Approver* const approver_;
  Mutex mutex_;
  ConditionVariable changed_;
  std::deque<std::shared_ptr<Job>> jobs_ GUARDED_BY(mutex_);
  size_t bytes_ GUARDED_BY(mutex_) = 0;  // of the queued bodies
  bool finishing_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace escrow::netproxy
