#pragma once

#include <string>
#include <vector>

#include "base/mutex.h"
#include "session/control.h"
#include "session/policy/grants.h"
#include "session/policy/resolved_policy.h"

namespace escrow::supervisor {

struct LiveSession;

// Applies `escrow allow --publish`, `--forward`, `--read` and `--revoke` to a running session. Thread-safe.
class LiveGrants {
 public:
  explicit LiveGrants(const LiveSession& live);

  // Takes effect before it returns, or throws. Returns warnings for the person.
  std::vector<std::string> apply(const session::GrantChange& change);

 private:
  session::ResolvedPolicy resolve(const std::vector<rules::Setting>& flags) const;
  rules::FileRules view_for(const session::ResolvedPolicy& resolved) const;
  void show(const rules::FileRules& view) REQUIRES(mutex_);

  const LiveSession& live_;
  Mutex mutex_;  // one change at a time
  std::vector<std::string> mounted_back_ GUARDED_BY(mutex_);
};

// A change as the request of the control call "grant".
JsonObject encode_grants(const session::GrantChange& change);
session::GrantChange decode_grants(const session::ControlMessage& request);

}  // namespace escrow::supervisor
