#pragma once

#include <thread>
#include <vector>

#include "base/mutex.h"
#include "fs/overlay/store.h"

namespace escrow::fs {

// Removes the store's files on a thread of its own, since that takes longer than the rest of a request.
// The thread starts once a run has shown that it removes many. For one caller at a time.
class Sweeper {
 public:
  explicit Sweeper(Store& store) : store_(store) {}
  Sweeper(const Sweeper&) = delete;
  Sweeper& operator=(const Sweeper&) = delete;
  ~Sweeper() { finish(); }

  // Removals are deferred only between these two calls.
  void begin() { may_defer_ = true; }
  void finish();

  // Removes it at once if it is large or the disk is nearly full.
  void remove(ContentId id);

 private:
  bool has_thread();
  bool disk_is_roomy() const;
  void sweep();

  Store& store_;
  bool may_defer_ = false;
  uint64_t removals_ = 0;

  Mutex mutex_;
  ConditionVariable wake_;
  std::vector<ContentId> doomed_ GUARDED_BY(mutex_);
  bool finishing_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace escrow::fs
