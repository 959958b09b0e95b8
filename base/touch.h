#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/path.h"

namespace escrow {

// A system call on a FUSE mount that is made only for the inotify event that it raises. The mount's server
// expects it and changes nothing: see fs/fuse/event_raiser.h.
struct Touch {
  enum class Kind : int32_t {
    create,      // IN_CREATE
    remove,      // IN_DELETE, and IN_DELETE_SELF on the old inode
    replace,     // IN_MOVED_TO from `kRenameSource`, and IN_DELETE_SELF on the old inode
    modify,      // IN_MODIFY
    close,       // IN_CLOSE_WRITE
    attributes,  // IN_ATTRIB
  };

  static constexpr const char* kRenameSource = ".escrow-event";

  Kind kind = Kind::attributes;
  AbsolutePath directory;
  std::string name;  // "." for the directory itself
  mode_t type = 0;   // of what is created or removed
};

// The device of the filesystem at `path`. It makes no request of a FUSE server that is mounted there.
dev_t device_of(const AbsolutePath& path);

// Returns errno, or 0. On any other filesystem the call would take effect, so it is made only if the
// directory is on `device`, and no symlink is followed.
int perform(const Touch& touch, dev_t device);

}  // namespace escrow
