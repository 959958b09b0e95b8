#pragma once

#include <optional>
#include <string>

#include "audit/event.h"
#include "base/path.h"
#include "fs/overlay/overlay.h"
#include "session/session.h"
#include "session/workspace.h"

namespace escrow::session {

// A session opened for review. A commit that was cut short is finished or rolled back first.
class OpenSession {
 public:
  // To write, it waits for the workspace's lock and takes the session's, and throws if the session is
  // running.
  OpenSession(Session session, fs::Overlay::Access access);

  const Session& session() const { return session_; }
  const Metadata& metadata() const { return metadata_; }
  const AbsolutePath& workspace() const { return metadata_.workspace; }
  fs::Overlay& overlay() { return *overlay_; }

  // Lets other sessions commit, once the files are done with.
  void release_workspace() { workspace_lock_.reset(); }

  // Closes a session that is open to write, and keeps its lock.
  Lock take_lock() && { return std::move(*lock_); }

  // Adds to the log of a session that is open to write. A log that cannot take it earns a warning and no
  // more: it must not stand between the person and their work.
  void record(const audit::Event& event) const;

 private:
  Session session_;
  Fd workspace_lock_;
  std::optional<Lock> lock_;
  Metadata metadata_;
  std::optional<fs::Overlay> overlay_;
};

}  // namespace escrow::session
