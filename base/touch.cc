#include "base/touch.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <array>
#include <cstdio>
#include <optional>

#include "base/error.h"
#include "base/fd.h"

namespace escrow {
namespace {

std::optional<dev_t> device_at(int directory, const char* name) {
  struct statx status = {};
  if (::statx(directory, name, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0) return std::nullopt;
  return makedev(status.stx_dev_major, status.stx_dev_minor);
}

bool make_touch_call(const Touch& touch, int directory) {
  const char* const name = touch.name.c_str();
  switch (touch.kind) {
    case Touch::Kind::create:
      if (S_ISDIR(touch.type)) return ::mkdirat(directory, name, 0700) == 0;
      if (S_ISLNK(touch.type)) return ::symlinkat(".", directory, name) == 0;
      return ::mknodat(directory, name, touch.type | 0600, 0) == 0;
    case Touch::Kind::remove:
      return ::unlinkat(directory, name, S_ISDIR(touch.type) ? AT_REMOVEDIR : 0) == 0;
    case Touch::Kind::replace:
      return ::renameat(directory, Touch::kRenameSource, directory, name) == 0;
    case Touch::Kind::modify: {
      // The kernel reports a new time of modification alone as a write.
      const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, {0, UTIME_NOW}}};
      return ::utimensat(directory, name, times.data(), AT_SYMLINK_NOFOLLOW) == 0;
    }
    case Touch::Kind::close:
      return static_cast<bool>(Fd(::openat(directory, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)));
    case Touch::Kind::attributes:
      break;
  }
  return ::utimensat(directory, name, nullptr, AT_SYMLINK_NOFOLLOW) == 0;
}

}  // namespace

dev_t device_of(const AbsolutePath& path) {
  const std::optional<dev_t> device = device_at(AT_FDCWD, path.c_str());
  if (!device) fail_errno("cannot examine {}", path.str());
  return *device;
}

int perform(const Touch& touch, dev_t device) {
  const open_how how = {O_PATH | O_DIRECTORY | O_CLOEXEC, 0, RESOLVE_NO_SYMLINKS};
  const Fd directory(
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, touch.directory.c_str(), &how, sizeof how)));
  if (!directory) return errno;
  if (device_at(directory.get(), "") != device) return EXDEV;
  return make_touch_call(touch, directory.get()) ? 0 : errno;
}

}  // namespace escrow
