#include "review/removal.h"

#include <set>

#include "approvals/outbox.h"
#include "fs/changes/change_set.h"
#include "fs/changes/difference.h"
#include "fs/commit/commit.h"
#include "review/sessions.h"
#include "session/open_session.h"

namespace escrow::review {
namespace {

// A session that is locked for its removal.
struct LockedSession {
  session::Session session;
  session::Lock lock;
  std::optional<KeepReason> kept;
};

std::optional<KeepReason> unsaved_work(session::OpenSession& opened) {
  if (const size_t held = approvals::Outbox(opened.session()).size(); held > 0)
    return KeepReason{KeepReason::Kind::held_requests, held};
  const size_t changes =
      fs::find_changes(opened.overlay()).size() + fs::find_covered_files(opened.overlay().snapshot()).size();
  if (changes > 0) return KeepReason{KeepReason::Kind::staged_changes, changes};
  return std::nullopt;
}

// Opening the session recovers a commit that was cut short, and saves the kept files of a killed run. A
// session that cannot be opened is only locked, so that a damaged one can still be removed by force.
LockedSession lock_for_removal(const session::Session& session, session::Observer& observer) {
  try {
    session::OpenSession opened(session, fs::Overlay::Access::read_write, observer);
    std::optional<KeepReason> kept = unsaved_work(opened);
    return {session, std::move(opened).take_lock(), std::move(kept)};
  } catch (const Error& error) {
    session::Lock lock = session.lock(session::Session::Purpose::change);
    if (fs::needs_recovery(session.overlay_directory())) {
      // The session holds the only record of how to roll its commit back, so it stays unless that is damaged.
      if (error.code() != EBADMSG) throw;
      observer.warning(
          fmt::format("a commit of session {} was cut short, and cannot be taken back: your files "
                      "may hold a part of it, with their old versions beside them as .escrow-*",
                      session.name()));
    }
    return {session, std::move(lock), KeepReason{KeepReason::Kind::cannot_check, 0, error.what()}};
  }
}

// Returns why the session stays, if it does.
std::optional<KeepReason> prune_one(const session::Session& session, const PruneRequest& request,
                                    session::Observer& observer) {
  std::optional<LockedSession> locked;
  try {
    if (!session.try_lock(session::Session::Purpose::change)) return KeepReason{KeepReason::Kind::in_use};
    locked.emplace(lock_for_removal(session, observer));
  } catch (const Error& error) {
    return KeepReason{KeepReason::Kind::cannot_open, 0, error.what()};
  }
  if (locked->kept && !request.force) return locked->kept;
  if (!request.dry_run) session.remove(std::move(locked->lock));
  return std::nullopt;
}

}  // namespace

std::optional<KeptSession> remove_sessions(const RemoveRequest& request, session::Observer& observer) {
  session::Session::finish_removals();
  std::vector<LockedSession> all;
  for (const std::string& name : std::set(request.names.begin(), request.names.end())) {
    all.push_back(lock_for_removal(find_session(request.workspace, name), observer));
    if (all.back().kept && !request.force) return KeptSession{name, *all.back().kept};
  }
  for (LockedSession& locked : all) locked.session.remove(std::move(locked.lock));
  return std::nullopt;
}

PruneResult prune(const PruneRequest& request, session::Observer& observer) {
  if (!request.dry_run) session::Session::finish_removals();
  PruneResult result = {.dry_run = request.dry_run};
  try {
    for (const session::Session& session : request.candidates) {
      if (std::chrono::system_clock::now() - session.last_run() < request.older_than) continue;
      std::optional<KeepReason> kept = prune_one(session, request, observer);
      result.outcomes.push_back({std::string(session.name()), std::move(kept)});
    }
  } catch (const Error& error) {
    result.failure = error;
  }
  return result;
}

}  // namespace escrow::review
