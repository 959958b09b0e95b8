#include "session/open_session.h"

#include "audit/log_writer.h"
#include "fs/commit/commit.h"
#include "fs/overlay/kept.h"
#include "session/masking.h"
#include "session/recovery.h"

namespace escrow::session {

using Access = fs::Overlay::Access;

OpenSession::OpenSession(Session session, Access access, Observer& observer)
    : session_(std::move(session)), observer_(observer), metadata_(session_.metadata()) {
  if (access == Access::read_write) {
    workspace_lock_ = lock_workspace(session_, observer_);
    recover_overlapping(session_, metadata_.files, observer_);
    lock_ = session_.lock(Session::Purpose::change);
    metadata_ = session_.metadata();  // a run may have ended meanwhile
  } else if (fs::needs_recovery(session_.overlay_directory())) {
    // If someone holds a lock, the commit is still in progress and needs no recovery.
    workspace_lock_ = try_lock_workspace(session_);
    if (workspace_lock_) lock_ = session_.try_lock(Session::Purpose::change);
  }
  if (lock_) {
    open_overlay(Access::read_write);
    recover(session_, *overlay_, observer_);
    overlay_->depend_on(session_.metadata_path());
    // A run that was killed, or failed to save its kept files, has left them in the overlay.
    for (const std::string& warning : fs::save_kept(*overlay_)) observer_.warning(warning);
    if (access == Access::read_write) return;
    overlay_.reset();
    lock_.reset();
  }
  release_workspace();
  open_overlay(Access::read_only);
}

void OpenSession::open_overlay(Access access) {
  overlay_.emplace(session_.overlay_directory(), metadata_.files, access, std::vector<GeneratedFile>(),
                   mask_for(session_, false));
}

void OpenSession::record(const audit::Event& event) const {
  try {
    audit::LogWriter(session_.log_path()).record_now(event);
  } catch (const Error& error) {
    observer_.warning(fmt::format("this is not in the log: {}", error.what()));
  }
}

}  // namespace escrow::session
