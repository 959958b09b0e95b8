#pragma once

#include <memory>
#include <optional>
#include <string>

#include "audit/sink.h"
#include "base/path.h"
#include "fs/overlay/overlay.h"
#include "session/observer.h"
#include "session/session.h"
#include "session/workspace.h"

namespace escrow::session {

class Loan;

// A session opened for review. A commit that was cut short is finished or rolled back first.
class OpenSession {
 public:
  // Whether the placeholders of the masked files that it opens join the session's list, as a command's do.
  enum class Placeholders { unlisted, listed };

  // To write, it waits for the workspace's lock and takes the session's, or borrows a running
  // session's overlay from its supervisor. `observer` must outlive it, and also serves the operations on it.
  OpenSession(Session session, fs::Overlay::Access access, Observer& observer,
              Placeholders placeholders = Placeholders::unlisted);
  ~OpenSession();

  const Session& session() const { return session_; }
  const Metadata& metadata() const { return metadata_; }
  const AbsolutePath& workspace() const { return metadata_.workspace; }
  fs::Overlay& overlay() { return *overlay_; }
  Observer& observer() const { return observer_; }

  // Whether it is open to write while its command runs.
  bool is_live() const { return loan_ != nullptr; }

  // Releases the workspace lock early, so that other sessions can commit.
  void release_workspace() { workspace_lock_.reset(); }

  // Closes a session that is open to write, and keeps its lock. Throws if the session is running.
  Lock take_lock() &&;

  // Adds to the log of a session that is open to write. A failure is only a warning: a full or damaged
  // log must not stop a commit or a discard.
  void record(const audit::Event& event) const;

  // As fs/commit/renamed_files.h describes, with a warning where that is too much. Whether it made copies.
  bool copy_renamed_files();

 private:
  void lock_or_borrow();
  void open_overlay(fs::Overlay::Access access);

  Session session_;
  Observer& observer_;
  Placeholders placeholders_;
  Fd workspace_lock_;
  std::optional<Lock> lock_;
  std::unique_ptr<Loan> loan_;
  Metadata metadata_;
  std::optional<fs::Overlay> overlay_;
};

}  // namespace escrow::session
