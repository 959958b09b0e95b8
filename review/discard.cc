#include "review/discard.h"

#include <algorithm>
#include <functional>

#include "approvals/operations.h"
#include "review/commits.h"
#include "review/review.h"
#include "session/feedback/feedback.h"

namespace escrow::review {
namespace {

fs::DiscardResult discard_files(session::OpenSession& opened, const DiscardRequest& request,
                                bool has_requests) {
  try {
    return fs::discard(opened.overlay(),
                       {request.paths, request.keep, has_requests, std::string(opened.session().name())});
  } catch (const Error& error) {
    const bool is_purge = request.paths.empty() && request.keep == fs::Keep::nothing;
    if (is_purge || (error.code() != ENOSPC && error.code() != EDQUOT)) throw;
    fail("{}. Make room, or drop all of the session for good with `escrow discard --purge`", error.what());
  }
}

std::vector<std::string> dropped_but_in_commits(const Review& review,
                                                const std::vector<AbsolutePath>& paths) {
  const auto is_named = [&](const fs::Change& change) {
    return std::ranges::any_of(paths, [&](const AbsolutePath& path) {
      return path.contains(change.path) || (change.from && path.contains(*change.from));
    });
  };
  return files_in_commits(review, std::not_fn(is_named), is_named);
}

}  // namespace

DiscardResult discard(const session::Session& session, const DiscardRequest& request,
                      session::Observer& observer) {
  session::OpenSession opened(session, fs::Overlay::Access::read_write, observer);
  if (request.version) Review(opened).require_version(*request.version);
  using Action = approvals::Outbox::Action;
  const auto outbox = [&](Action action) {
    return request.paths.empty() ? approvals::apply_to_outbox(session, opened.is_live(), action) : 0;
  };
  DiscardResult result = {.session = std::string(session.name()), .workspace = opened.workspace()};
  if (!request.paths.empty()) result.in_commits = dropped_but_in_commits(Review(opened), request.paths);
  result.needs_answer = request.asks && !result.in_commits.empty();
  if (result.needs_answer) return result;
  result.requests = outbox(Action::count);
  for (const fs::Checkpoint& checkpoint : opened.overlay().checkpoints()) {
    if (request.paths.empty() && !checkpoint.automatic && checkpoint.name != fs::kDiscarded)
      result.dropped_checkpoints.push_back(checkpoint.name);
  }
  observer.run("discarding", [&](const fs::Progress&) {
    result.files = discard_files(opened, request, result.requests > 0);
  });
  // The requests that are set aside belong to the checkpoint, so they are replaced or dropped with it.
  if (result.files.kept && request.paths.empty()) {
    result.requests = outbox(Action::set_aside);
  } else {
    if (result.files.kept || request.keep == fs::Keep::nothing) approvals::Outbox(session).drop_set_aside();
    if (result.requests > 0) result.requests = outbox(Action::drop_held);
  }
  opened.record(audit::Discard{
      .changes = result.files.changes, .paths = as_texts(request.paths), .requests = result.requests});
  // A purge must leave nothing, and work on a full disk.
  if (result.files.changes > 0 && request.keep == fs::Keep::dropped)
    session::note_dropped_work(session, session::Remark::Kind::discard, "", request.paths, observer);
  return result;
}

}  // namespace escrow::review
