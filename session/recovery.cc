#include "session/recovery.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "fs/commit/commit.h"
#include "session/masking.h"

namespace escrow::session {
namespace {

// The lock is on the directory that holds the workspace's sessions.
Fd open_workspace_lock(const Session& session) {
  return open_file(session.directory().parent(), O_RDONLY | O_DIRECTORY);
}

std::vector<Session> sessions_in_commit() {
  return Session::all([](const Session& session) { return fs::needs_recovery(session.overlay_directory()); });
}

bool stages_root_of(const rules::FileRules& view, const rules::FileRules& other) {
  return std::ranges::any_of(other.roots(), [&](const auto& root) {
    return root.second.placement.kind == rules::FileClass::stage &&
           view.classify(AbsolutePath(root.first), true).kind == rules::FileClass::stage;
  });
}

void recover_if_overlapping(const Session& session, const Session& own, const rules::FileRules& view,
                            Observer& observer) {
  const rules::FileRules files = session.metadata().files;
  if (!stages_root_of(view, files) && !stages_root_of(files, view)) return;
  // Whoever has another workspace's lock is making that commit, or recovering it.
  const bool is_elsewhere = session.directory().parent() != own.directory().parent();
  const Fd workspace = is_elsewhere ? try_lock_workspace(session) : Fd();
  if (is_elsewhere && !workspace) return;
  const Lock lock = session.lock(Session::Purpose::change);
  fs::Overlay overlay(session.overlay_directory(), files, fs::Overlay::Access::read_write, {},
                      mask_for(session, false));
  recover(session, overlay, observer);
}

}  // namespace

Fd try_lock_workspace(const Session& session) {
  Fd lock = open_workspace_lock(session);
  return ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ? std::move(lock) : Fd();
}

Fd lock_workspace(const Session& session, Observer& observer) {
  if (Fd lock = try_lock_workspace(session)) return lock;
  observer.notice("waiting for another session's commit to this workspace");
  Fd lock = open_workspace_lock(session);
  check(uninterrupted([&] { return ::flock(lock.get(), LOCK_EX); }), "cannot wait for it");
  return lock;
}

void recover_overlapping(const Session& own, const rules::FileRules& view, Observer& observer) {
  for (const Session& session : sessions_in_commit()) {
    try {
      recover_if_overlapping(session, own, view, observer);
    } catch (const Error& error) {
      if (session.directory() == own.directory()) throw;
      fail("a commit of session {} was cut short, so your files may hold half of it: {}", session.name(),
           error.what());
    }
  }
}

void recover_before_run(const Session& own, const rules::FileRules& view, Observer& observer) {
  if (sessions_in_commit().empty()) return;
  make_directories(own.directory().parent());
  const Fd workspace = lock_workspace(own, observer);
  recover_overlapping(own, view, observer);
}

void recover(const Session& session, fs::Overlay& overlay, Observer& observer) {
  if (!fs::needs_recovery(session.overlay_directory())) return;
  fs::Recovery recovery;
  observer.run("mending a commit that was cut short",
               [&](const fs::Progress&) { recovery = fs::recover(overlay); });
  if (recovery.outcome != fs::Recovery::Outcome::nothing_to_do) {
    observer.notice(
        fmt::format("a commit of session {} was cut short, and is now {}", session.name(),
                    recovery.outcome == fs::Recovery::Outcome::finished ? "finished" : "rolled back"));
  }
  for (const std::string& note : recovery.notes) observer.notice(note);
}

}  // namespace escrow::session
