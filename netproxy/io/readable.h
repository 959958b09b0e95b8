#pragma once

#include <fcntl.h>
#include <poll.h>

#include "base/error.h"
#include "netproxy/io/loop.h"

namespace escrow::netproxy {

// Waits until another thread has made the eventfd `fd` readable. It is not read, so many may wait for one.
inline Task<bool> until_readable(int fd) {
  Descriptor copy(Fd(check(::fcntl(fd, F_DUPFD_CLOEXEC, 0), "cannot wait for another thread")));
  for (pollfd event = {copy.get(), POLLIN}; ::poll(&event, 1, 0) <= 0;) co_await copy.readable();
  co_return true;
}

}  // namespace escrow::netproxy
