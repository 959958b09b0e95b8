#include "fs/overlay/porter.h"

#include <sys/statvfs.h>

#include <chrono>

#include "base/error.h"

namespace escrow::fs {
namespace {

constexpr unsigned kErrandsAlone = 100;
constexpr size_t kMostSpares = 32;  // each holds a descriptor

// Removals gather this long, so that one waking serves many.
constexpr std::chrono::milliseconds kGathering(10);

// What waits to be removed is at most twice these two multiplied: one batch in hand, and one gathering.
constexpr size_t kMostDoomed = 1024;
constexpr uint64_t kLargestDoomed = 256 << 10;
constexpr uint64_t kRoomyBytes = 4 * kMostDoomed * kLargestDoomed;
constexpr uint64_t kRoomyInodes = 4 * kMostDoomed;

}  // namespace

void Porter::dismiss() {
  {
    const std::lock_guard lock(mutex_);
    leaving_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
  for (const Store::Created& spare : std::exchange(spares_, {})) store_.remove_unused(spare.id);
  hired_ = leaving_ = restocking_ = false;
}

Store::Created Porter::create() {
  if (!is_at_work()) return store_.create();
  std::unique_lock lock(mutex_);
  if (spares_.size() <= kMostSpares / 2 && !std::exchange(restocking_, true)) wake_.notify_one();
  while (!spares_.empty()) {
    Store::Created spare = std::move(spares_.front());
    spares_.pop_front();
    if (!store_.frozen(spare.id)) return spare;
    store_.remove_unused(spare.id);  // a checkpoint came after it was made
  }
  lock.unlock();
  return store_.create();
}

void Porter::remove(ContentId id) {
  if (store_.frozen(id)) return;
  const std::optional<Stat> stat = is_at_work() ? store_.stat(id) : std::nullopt;
  if (stat && stat->blocks * 512 <= kLargestDoomed) {
    const std::lock_guard lock(mutex_);
    if (doomed_.empty() ? disk_is_roomy() : doomed_.size() < kMostDoomed) {
      doomed_.push_back(id);
      if (doomed_.size() == 1) wake_.notify_one();
      return;
    }
  }
  store_.remove(id);
}

bool Porter::is_at_work() {
  if (hired_ && !thread_.joinable() && ++errands_ > kErrandsAlone) thread_ = std::thread([this] { work(); });
  return thread_.joinable();
}

bool Porter::disk_is_roomy() const {
  struct statvfs disk{};
  return ::fstatvfs(store_.directory(), &disk) == 0 && disk.f_bavail * disk.f_frsize >= kRoomyBytes &&
         (disk.f_files == 0 || disk.f_favail >= kRoomyInodes);
}

void Porter::work() {
  std::unique_lock lock(mutex_);
  while (!leaving_ || !doomed_.empty()) {
    wake_.wait(lock, [this] { return leaving_ || restocking_ || !doomed_.empty(); });
    wake_.wait_for(lock, kGathering, [this] { return leaving_ || restocking_; });
    const std::vector<ContentId> doomed = std::exchange(doomed_, {});
    const bool restock = restocking_ && !leaving_;
    lock.unlock();
    for (const ContentId id : doomed) store_.remove_unused(id);
    Store::Created spare;
    try {
      if (restock) spare = store_.create();
    } catch (const Error&) {
      // The caller of `create` meets the same failure when the spares run out, and can report it.
      spare = {};
    }
    lock.lock();
    const bool made = spare.id != 0;
    if (made) spares_.push_back(std::move(spare));
    if (restock) restocking_ = made && spares_.size() < kMostSpares;
  }
}

}  // namespace escrow::fs
