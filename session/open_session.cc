#include "session/open_session.h"

#include "audit/log_writer.h"
#include "fs/commit/commit.h"
#include "fs/overlay/kept.h"
#include "session/masking.h"
#include "session/recovery.h"
#include "shim/terminal/messages.h"

namespace escrow::session {

using Access = fs::Overlay::Access;

OpenSession::OpenSession(Session session, Access access)
    : session_(std::move(session)), metadata_(session_.metadata()) {
  if (access == Access::read_write) {
    workspace_lock_ = lock_workspace(session_, true);
    recover_overlapping(session_, metadata_.files);
    lock_ = session_.lock(Session::Purpose::change);
    metadata_ = session_.metadata();  // a run may have ended meanwhile
  } else if (fs::needs_recovery(session_.overlay_directory())) {
    // If someone holds a lock, the commit is not cut short but under way.
    workspace_lock_ = lock_workspace(session_, false);
    if (workspace_lock_) lock_ = session_.try_lock(Session::Purpose::change);
  }
  if (lock_) {
    recover(session_, overlay_.emplace(session_.overlay_directory(), metadata_.files, Access::read_write,
                                       std::vector<GeneratedFile>(), mask_for(session_, false)));
    overlay_->depend_on(session_.metadata_path());
    // Those of a run that was killed, or that could not save them.
    for (const std::string& warning : fs::save_kept(*overlay_)) terminal::warn(warning);
    if (access == Access::read_write) return;
    overlay_.reset();
    lock_.reset();
  }
  release_workspace();
  overlay_.emplace(session_.overlay_directory(), metadata_.files, Access::read_only,
                   std::vector<GeneratedFile>(), mask_for(session_, false));
}

void OpenSession::record(const audit::Event& event) const {
  try {
    audit::LogWriter(session_.log_path()).record_now(event);
  } catch (const Error& error) {
    terminal::warn(fmt::format("this is not in the log: {}", error.what()));
  }
}

}  // namespace escrow::session
