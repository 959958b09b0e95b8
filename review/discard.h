#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fs/commit/commit.h"
#include "session/observer.h"
#include "session/session.h"

namespace escrow::review {

struct DiscardRequest {
  std::vector<AbsolutePath> paths;  // none means everything, and the held requests too
  fs::Keep keep = fs::Keep::dropped;

  // The `Review::version` that the person saw. If it is no longer current, the discard throws `Stale`.
  std::optional<std::string> version;

  // Stops if git commits stay staged that change a file among `paths`.
  bool asks = false;
};

struct DiscardResult {
  std::string session;
  AbsolutePath workspace;
  fs::DiscardResult files;
  size_t requests = 0;  // how many held requests were dropped

  std::vector<std::string> dropped_checkpoints;  // of those that the person made
  std::vector<std::string> in_commits;           // as from `files_in_commits`
  bool needs_answer = false;                     // nothing was dropped
};

// Drops staged changes. If it keeps them as a checkpoint, a rewind to that restores the held requests too.
DiscardResult discard(const session::Session& session, const DiscardRequest& request,
                      session::Observer& observer);

}  // namespace escrow::review
