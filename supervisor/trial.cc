#include "supervisor/trial.h"

#include <optional>

#include "base/diagnostics.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "fs/overlay/clone.h"
#include "fs/overlay/quota.h"
#include "session/masking.h"
#include "session/view/view.h"
#include "supervisor/live_session.h"

namespace escrow::supervisor {
namespace {

AbsolutePath trials_directory(const session::Session& session) {
  return session.directory() / "trials";
}

// What the copy starts with is shared with the session, and does not count.
fs::Room room_for(uint64_t limit) {
  const auto resize = [limit, shared = std::optional<uint64_t>()](uint64_t total) mutable {
    if (!shared) shared = total;
    return total <= *shared + limit;
  };
  return {.resize = resize, .on_full = [] {}, .on_too_many = [] {}, .step = limit / 1024};
}

}  // namespace

Trial::Trial(const LiveSession& live, sandbox::Job& job)
    : directory_(trials_directory(live.session) / hex(random_bytes(8))) {
  try {
    start(live, job);
  } catch (const Error&) {
    remove();
    throw;
  }
}

void Trial::start(const LiveSession& live, sandbox::Job& job) {
  const fs::Snapshot snapshot = live.overlay.snapshot();
  const rules::FileRules& view = snapshot.lower().rules();
  fs::clone_snapshot(snapshot, directory_);
  overlay_ = std::make_unique<fs::Overlay>(directory_, view, fs::Overlay::Access::read_write, live.plan.files,
                                           session::mask_for(live.session, true));
  overlay_->limit_to(room_for(live.watchdog.disk_limit()));
  sandbox::Sandbox::DetachedView mount = live.sandbox.mount_another_view();
  server_ = std::make_unique<fs::Server>(*overlay_, live.approvals.file_log(), std::move(mount.device),
                                         ::geteuid(), ::getegid(), live.sandbox.init(), live.monitor);
  job.use_root(std::move(mount.root), session::covered_roots(view), live.plan.policy.limits.disk);
}

void Trial::remove() {
  server_.reset();
  overlay_.reset();
  try {
    remove_tree(directory_);
  } catch (const Error& error) {
    diagnose("a trial's files stay until the next run: {}", error.what());
  }
}

void Trial::remove_abandoned(const session::Session& session) {
  remove_tree(trials_directory(session));
}

}  // namespace escrow::supervisor
