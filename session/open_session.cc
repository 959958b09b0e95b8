#include "shim/review/staged.h"

#include "audit/log_writer.h"
#include "fs/commit/commit.h"
#include "fs/overlay/kept.h"
#include "shim/console/messages.h"
#include "shim/review/recovery.h"
#include "shim/session/masking.h"

namespace escrow::review {

using Access = fs::Overlay::Access;
using session::Session;

Staged::Staged(Session session, Access access)
    : session_(std::move(session)), description_(session_.description()) {
  if (access == Access::read_write) {
    workspace_lock_ = lock_workspace(session_, true);
    recover_overlapping(session_, description_.files);
    lock_ = session_.lock(Session::Purpose::change);
    description_ = session_.description();  // a run may have ended meanwhile
  } else if (fs::needs_recovery(session_.overlay_directory())) {
    // If someone holds a lock, the commit is not cut short but under way.
    workspace_lock_ = lock_workspace(session_, false);
    if (workspace_lock_) lock_ = session_.try_lock(Session::Purpose::change);
  }
  if (lock_) {
    recover(session_, overlay_.emplace(session_.overlay_directory(), description_.files, Access::read_write,
                                       std::vector<GeneratedFile>(), session::mask_for(session_, false)));
    overlay_->depend_on(session_.description_path());
    // Those of a run that was killed, or that could not save them.
    for (const std::string& warning : fs::save_kept(*overlay_)) console::warn(warning);
    if (access == Access::read_write) return;
    overlay_.reset();
    lock_.reset();
  }
  release_workspace();
  overlay_.emplace(session_.overlay_directory(), description_.files, Access::read_only,
                   std::vector<GeneratedFile>(), session::mask_for(session_, false));
}

void Staged::record(const audit::Event& event) const {
  try {
    audit::LogWriter(session_.log_path()).record_now(event);
  } catch (const Error& error) {
    console::warn(fmt::format("this is not in the log: {}", error.what()));
  }
}

}  // namespace escrow::review
