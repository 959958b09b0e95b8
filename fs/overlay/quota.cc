#include "fs/overlay/quota.h"

#include <algorithm>

#include "base/error.h"

namespace escrow::fs {
namespace {

constexpr uint64_t kBlock = 4096;

// An inode and a record in the journal. A content's blocks are counted apart.
constexpr uint64_t kEntrySize = 1024;

}  // namespace

void Quota::charge(ContentId id, uint64_t bytes) {
  if (!room_.resize) return;
  const uint64_t at_most = bytes + kBlock;
  require(at_most);
  set(id, held_[id] + at_most);
  estimated_.insert(id);
}

void Quota::charge_entry(size_t target_size) {
  if (!room_.resize) return;
  const uint64_t count = 1 + target_size / kEntrySize;
  if (entries_ + count > kMostEntries) {
    room_.on_too_many();
    throw Error("the run has made as many files as it may", ENOSPC);
  }
  require(count * kEntrySize);
  used_ += count * kEntrySize;
  entries_ += count;
}

void Quota::refund_entry(size_t target_size) {
  const uint64_t count = std::min(entries_, 1 + target_size / kEntrySize);
  used_ -= count * kEntrySize;
  entries_ -= count;
}

void Quota::settle(ContentId id) {
  if (!room_.resize || !counted_ || id == kNoContent) return;
  const std::optional<Stat> stat = store_.stat(id);
  set(id, stat ? stat->blocks * 512 : 0);
  estimated_.erase(id);
  give_back();
}

void Quota::forget(ContentId id) {
  if (!room_.resize) return;
  if (!counted_) {
    forgotten_.insert(id);
    return;
  }
  set(id, 0);
  estimated_.erase(id);
  give_back();
}

void Quota::require(uint64_t bytes) {
  if (!room_.resize) return;
  if (!counted_) count_existing();
  if (used_ + bytes > granted_) {
    while (!estimated_.empty()) settle(*estimated_.begin());
  }
  if (used_ + bytes <= granted_) return;
  for (const uint64_t wanted : {used_ + bytes + room_.step, used_ + bytes}) {
    if (!room_.resize(wanted)) continue;
    granted_ = wanted;
    return;
  }
  room_.on_full();
  throw Error("the session has reached its limit on the disk", ENOSPC);
}

// Left until the first write, so that it does not delay the start.
void Quota::count_existing() {
  counted_ = true;
  const std::unordered_set<ContentId> forgotten = std::exchange(forgotten_, {});
  for (const ContentId id : store_.list()) {
    if (!forgotten.contains(id)) settle(id);
  }
}

void Quota::set(ContentId id, uint64_t bytes) {
  used_ += bytes - std::exchange(held_[id], bytes);
  if (bytes == 0) held_.erase(id);
}

void Quota::give_back() {
  if (granted_ > used_ + 2 * room_.step && room_.resize(used_ + room_.step)) granted_ = used_ + room_.step;
}

}  // namespace escrow::fs
