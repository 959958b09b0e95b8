#include "fs/overlay/sweeper.h"

#include <sys/statvfs.h>

#include <chrono>
#include <system_error>

namespace escrow::fs {
namespace {

constexpr uint64_t kRemovalsAlone = 100;

// Removals gather this long, so that one waking serves many.
constexpr std::chrono::milliseconds kGathering(10);

// At most two batches wait: one in hand, and one gathering. A roomy disk has twice that free.
constexpr size_t kLargestBatch = 1024;
constexpr uint64_t kLargestFile = 256 << 10;
constexpr uint64_t kRoomyInodes = 4 * kLargestBatch;
constexpr uint64_t kRoomyBytes = kRoomyInodes * kLargestFile;

}  // namespace

void Sweeper::finish() {
  {
    const MutexLock lock(mutex_);
    finishing_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
  const MutexLock lock(mutex_);
  may_defer_ = finishing_ = false;
}

void Sweeper::remove(ContentId id) {
  if (store_.frozen(id)) return;
  const std::optional<Stat> stat =
      may_defer_ && ++removals_ > kRemovalsAlone ? store_.stat(id) : std::nullopt;
  if (stat && stat->blocks * 512 <= kLargestFile) {
    const MutexLock lock(mutex_);
    if (doomed_.empty() ? disk_is_roomy() && has_thread() : doomed_.size() < kLargestBatch) {
      doomed_.push_back(id);
      if (doomed_.size() == 1) wake_.notify_one();
      return;
    }
  }
  store_.remove(id);
}

bool Sweeper::has_thread() {
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { sweep(); });
  } catch (const std::system_error&) {
    may_defer_ = false;
  }
  return may_defer_;
}

bool Sweeper::disk_is_roomy() const {
  struct statvfs disk{};
  return ::fstatvfs(store_.directory(), &disk) == 0 && disk.f_bavail * disk.f_frsize >= kRoomyBytes &&
         (disk.f_files == 0 || disk.f_favail >= kRoomyInodes);
}

void Sweeper::sweep() {
  const MutexLock lock(mutex_);
  while (!finishing_ || !doomed_.empty()) {
    while (!finishing_ && doomed_.empty()) wake_.wait(mutex_);
    const auto gathered = std::chrono::steady_clock::now() + kGathering;
    while (!finishing_ && wake_.wait_until(mutex_, gathered)) continue;
    const std::vector<ContentId> batch = std::exchange(doomed_, {});
    const MutexUnlock unlock(mutex_);
    for (const ContentId id : batch) store_.remove_unused(id);  // a checkpoint may have come meanwhile
  }
}

}  // namespace escrow::fs
