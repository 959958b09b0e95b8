#include "supervisor/limits/disk_quota.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/file.h"

namespace escrow::supervisor {
namespace {

// A tmpfs of size 0 has no limit at all.
constexpr uint64_t kSmallestTmp = 4096;

struct Space {
  uint64_t size;
  uint64_t free;
};

Space space_of(int directory) {
  struct statvfs status = {};
  check(::fstatvfs(directory, &status), "cannot learn how much space is free");
  return {status.f_blocks * status.f_frsize, status.f_bavail * status.f_frsize};
}

}  // namespace

DiskQuota::DiskQuota(std::optional<uint64_t> limit, const AbsolutePath& store, int tmp,
                     std::vector<Fd> settings)
    : tmp_(tmp),
      settings_(std::move(settings)),
      limit_(limit ? *limit : space_of(open_file(store, O_PATH).get()).free / 10 * 9),
      largest_tmp_(space_of(tmp_).size),
      tmp_size_(largest_tmp_) {
  if (limit) exempt_ = 0;
  if (!resize_tmp(limit_)) fail_errno("cannot limit the size of /tmp");
}

bool DiskQuota::resize_store(uint64_t total) {
  if (!exempt_) exempt_ = total;
  const uint64_t counted = total - std::min(total, *exempt_);
  return counted <= limit_ && resize_tmp(limit_ - counted);
}

uint64_t DiskQuota::tmp_used() const {
  const Space space = space_of(tmp_);
  return space.size - space.free;
}

bool DiskQuota::tmp_is_full() const {
  return space_of(tmp_).free == 0;
}

bool DiskQuota::resize_tmp(uint64_t size) {
  size = std::clamp(size, kSmallestTmp, largest_tmp_);
  if (size == tmp_size_) return true;
  if (!settings_.empty() && size >= tmp_used()) {
    const int context = settings_.back().get();
    if (::fsconfig(context, FSCONFIG_SET_STRING, "size", std::to_string(size).c_str(), 0) == 0 &&
        ::fsconfig(context, FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0) == 0) {
      tmp_size_ = size;
      return true;
    }
    // A write filled the space in the meantime. A context that has failed cannot be used again, and the
    // supervisor cannot make more, which is why there are spares.
    settings_.pop_back();
  }
  return size > tmp_size_;
}

}  // namespace escrow::supervisor
