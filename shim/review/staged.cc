#include "shim/review/staged.h"

#include "audit/log_writer.h"
#include "fs/commit/commit.h"
#include "fs/overlay/kept.h"
#include "shim/console/messages.h"
#include "shim/console/progress.h"
#include "shim/session/masking.h"

namespace escrow::review {
namespace {

using Access = fs::Overlay::Access;
using session::Session;

std::optional<session::Lock> lock_for(const Session& session, Access access) {
  if (access == Access::read_write) return session.lock(Session::Purpose::change);
  // If someone holds the lock, the commit is not cut short but under way.
  if (fs::needs_recovery(session.overlay_directory())) return session.try_lock(Session::Purpose::change);
  return std::nullopt;
}

}  // namespace

Staged::Staged(Session session, Access access)
    : session_(std::move(session)), lock_(lock_for(session_, access)), description_(session_.description()) {
  if (lock_) {
    recover(session_, overlay_.emplace(session_.overlay_directory(), description_.files, Access::read_write,
                                       std::vector<GeneratedFile>(), session::mask_for(session_, false)));
    // Those of a run that was killed, or that could not save them.
    for (const std::string& warning : fs::save_kept(*overlay_)) console::warn(warning);
    if (access == Access::read_write) return;
    overlay_.reset();
    lock_.reset();
  }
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

void recover(const Session& session, fs::Overlay& overlay) {
  if (!fs::needs_recovery(session.overlay_directory())) return;
  console::ProgressLine progress("mending a commit that was cut short");
  const fs::Recovery recovery = fs::recover(overlay);
  progress.finish();
  if (recovery.outcome != fs::Recovery::Outcome::nothing_to_do) {
    console::say(
        fmt::format("a commit of session {} was cut short, and is now {}", session.name(),
                    recovery.outcome == fs::Recovery::Outcome::finished ? "finished" : "rolled back"));
  }
  for (const std::string& note : recovery.notes) console::say(note);
}

}  // namespace escrow::review
