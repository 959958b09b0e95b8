#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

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

  // Only between these two may a removal be put off.
  void begin() { may_defer_ = true; }
  void finish();

  // At once, if the room that it frees might be missed.
  void remove(ContentId id);

 private:
  bool has_thread();
  bool disk_is_roomy() const;
  void sweep();

  Store& store_;
  bool may_defer_ = false;
  uint64_t removals_ = 0;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<ContentId> doomed_;
  bool finishing_ = false;
  std::thread thread_;
};

}  // namespace escrow::fs
