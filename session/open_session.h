#pragma once

#include <optional>
#include <string>

#include "audit/event.h"
#include "base/path.h"
#include "fs/overlay/overlay.h"
#include "shim/session/session.h"
#include "shim/session/workspace.h"

namespace escrow::review {

using session::name_in;

// A session opened for review. A commit that was cut short is finished or rolled back first.
class Staged {
 public:
  // To write, it waits for the workspace's lock and takes the session's, and throws if the session is
  // running.
  Staged(session::Session session, fs::Overlay::Access access);

  const session::Session& session() const { return session_; }
  const session::Description& description() const { return description_; }
  const AbsolutePath& workspace() const { return description_.workspace; }
  fs::Overlay& overlay() { return *overlay_; }

  // Lets other sessions commit, once the files are done with.
  void release_workspace() { workspace_lock_.reset(); }

  // Closes a session that is open to write, and keeps its lock.
  session::Lock take_lock() && { return std::move(*lock_); }

  // Adds to the log of a session that is open to write. A log that cannot take it earns a warning and no
  // more: it must not stand between the person and their work.
  void record(const audit::Event& event) const;

 private:
  session::Session session_;
  Fd workspace_lock_;
  std::optional<session::Lock> lock_;
  session::Description description_;
  std::optional<fs::Overlay> overlay_;
};

}  // namespace escrow::review
