#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/failure_monitor.h"
#include "base/fd.h"
#include "fs/mount/filtered_view.h"

namespace escrow::fs {

// The FUSE server of `escrow mount`. Its owner polls `fd`, and makes every call from one thread.
class MountServer {
 public:
  // How a writable mount changes the session's files.
  struct Writer {
    // Runs `step` in the sandbox, in another process that has `file` too, if that is not -1. Returns the
    // descriptor that the step returns, and throws what it throws.
    std::function<Fd(int file, const std::function<Fd()>& step)> run;

    // A view with all that has been written. Null if nothing has changed since the last.
    std::function<std::unique_ptr<const FilteredView>()> catch_up;

    // Told of a write that was refused, since the session's version of the file is withheld.
    std::function<void(const AbsolutePath&)> refused;
  };

  // Mounts at `folder`, a real path. Without a writer, every change gets EROFS.
  MountServer(const AbsolutePath& folder, std::unique_ptr<const FilteredView> view,
              std::optional<Writer> writer, FailureMonitor& monitor);

  // Unmounts, even while files are open.
  ~MountServer();

  int fd() const;

  // Answers a request, if one is waiting. Returns false once someone has unmounted the folder.
  bool serve();

  // Both raise file events for what changes.
  void show(std::unique_ptr<const FilteredView> view);
  void follow_host();

  // Whether the view should be made again, since the person has changed a file that the session has changed.
  bool is_outdated() const;

 private:
  class Session;
  std::unique_ptr<Session> session_;
};

}  // namespace escrow::fs
