#pragma once

#include <memory>

#include "fs/fuse/server.h"
#include "fs/overlay/overlay.h"
#include "sandbox/job.h"
#include "session/session.h"

namespace escrow::supervisor {

struct LiveSession;

// The filesystem of one `escrow exec --try`: a copy of the session's overlay with a FUSE server of its own.
// The copy is deleted with this object.
class Trial {
 public:
  // Makes `job`, which has not started, run on the copy.
  Trial(const LiveSession& live, sandbox::Job& job);
  ~Trial() { remove(); }

  // Deletes the copies that a killed supervisor has left. The caller has the session's lock.
  static void remove_abandoned(const session::Session& session);

 private:
  void start(const LiveSession& live, sandbox::Job& job);
  void remove();

  const AbsolutePath directory_;
  std::unique_ptr<fs::Overlay> overlay_;
  std::unique_ptr<fs::Server> server_;
};

}  // namespace escrow::supervisor
