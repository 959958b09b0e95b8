#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "session/observer.h"
#include "session/session.h"

// Deleting sessions: `rm` and `prune`.
namespace escrow::review {

// Why a session was not removed. `force` overrides the first three.
struct KeepReason {
  enum class Kind { held_requests, staged_changes, cannot_check, in_use, cannot_open };

  Kind kind;
  size_t count = 0;   // of held requests or staged changes
  std::string error;  // why it cannot be checked or opened
};

struct KeptSession {
  std::string session;
  KeepReason reason;
};

struct RemoveRequest {
  AbsolutePath workspace;
  std::vector<std::string> names;
  bool force = false;
};

// Removes all the sessions, or none of them: then it returns the first that must be kept.
std::optional<KeptSession> remove_sessions(const RemoveRequest& request, session::Observer& observer);

struct PruneRequest {
  std::vector<session::Session> candidates;
  std::chrono::milliseconds older_than{};  // since the last run
  bool force = false;
  bool dry_run = false;
};

struct PruneResult {
  struct Outcome {
    std::string session;
    std::optional<KeepReason> kept;
  };

  bool dry_run = false;
  std::vector<Outcome> outcomes;  // one for each candidate that is old enough
  std::optional<Error> failure;   // of a removal, after which no other was tried
};

PruneResult prune(const PruneRequest& request, session::Observer& observer);

}  // namespace escrow::review
