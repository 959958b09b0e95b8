#include "fs/fuse/prefetch_throttle.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace escrow::fs {

PrefetchThrottle::PrefetchThrottle() : load_(::open("/proc/loadavg", O_RDONLY | O_CLOEXEC)) {}

bool PrefetchThrottle::take() {
  if (std::exchange(command_is_busy_, false)) return false;
  has_yielded_ = !has_yielded_ && processors_are_crowded();
  return !has_yielded_;
}

// "0.20 0.18 0.12 3/80 11206" says that three threads can run now, this one among them.
bool PrefetchThrottle::processors_are_crowded() const {
  static const auto processors = static_cast<uint64_t>(::sysconf(_SC_NPROCESSORS_ONLN));
  std::array<char, 128> buffer;
  const ssize_t size = ::pread(load_.get(), buffer.data(), buffer.size(), 0);
  std::string_view text(buffer.data(), std::max<ssize_t>(size, 0));
  text = text.substr(0, text.find('/'));
  return parse_number(text.substr(text.rfind(' ') + 1)).value_or(0) > processors;
}

}  // namespace escrow::fs
