#pragma once

#include <sys/types.h>

#include <string_view>

#include "base/fd.h"
#include "base/path.h"

namespace escrow::sandbox {

// A transient scope unit whose control group systemd has delegated to escrow. systemd removes a scope as soon
// as it is empty, so an idle child process keeps it, and its counters, for as long as this object lives.
class SystemdScope {
 public:
  // Asks the user's manager, or for root the system's, to move `process` into a new scope. An empty `slice`
  // is the manager's default. Throws if that fails.
  SystemdScope(pid_t process, std::string_view slice);
  ~SystemdScope() { release(); }

  const AbsolutePath& directory() const { return directory_; }

 private:
  void start(pid_t process, std::string_view slice);
  void release();

  Fd lifeline_;  // the child exits when this closes
  pid_t holder_ = -1;
  AbsolutePath directory_;
};

}  // namespace escrow::sandbox
