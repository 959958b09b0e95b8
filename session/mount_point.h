#pragma once

#include <optional>

#include "base/fd.h"
#include "base/path.h"
#include "session/session.h"

namespace escrow::session {

// The folder of one `escrow mount`. It has a locked record in the state directory, so that the next command
// can clean up after a kill.
class MountPoint {
 public:
  // Makes the folder if it is missing; without `wanted`, one in the state directory. Throws `UsageError` for
  // a folder that is not empty, or that the session can see.
  MountPoint(const Session& session, const std::optional<AbsolutePath>& wanted);
  MountPoint(const MountPoint&) = delete;
  MountPoint& operator=(const MountPoint&) = delete;

  // Unmount first. Removes the folder, if this made it.
  ~MountPoint();

  const AbsolutePath& path() const { return path_; }

  // Unmounts and removes what killed mounts have left, as far as it can. One system call if there are none.
  static void remove_abandoned();

 private:
  bool claim(const AbsolutePath& folder);

  AbsolutePath path_;
  Fd record_;
  bool made_ = false;
};

}  // namespace escrow::session
