#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "fs/overlay/store.h"

namespace escrow::fs {

// Makes and removes the store's files on a thread of its own, since either takes longer than the rest of a
// request. The thread starts once a run has shown that it handles many files. For one caller at a time.
class Porter {
 public:
  explicit Porter(Store& store) : store_(store) {}
  Porter(const Porter&) = delete;
  Porter& operator=(const Porter&) = delete;
  ~Porter() { dismiss(); }

  // Until this is called the caller does all the work, as the store's own calls would.
  void hire() { hired_ = true; }

  // Finishes the removals, and removes the files that were made ahead.
  void dismiss();

  Store::Created create();

  // At once, if the room that it frees might be missed.
  void remove(ContentId id);

 private:
  bool is_at_work();
  bool disk_is_roomy() const;
  void work();

  Store& store_;
  bool hired_ = false;
  unsigned errands_ = 0;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Store::Created> spares_;
  std::vector<ContentId> doomed_;
  bool restocking_ = false;
  bool leaving_ = false;
  std::thread thread_;
};

}  // namespace escrow::fs
