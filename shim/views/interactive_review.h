#pragma once

#include <unistd.h>

#include <vector>

#include "base/path.h"
#include "shim/review/answers.h"

namespace escrow::review {

struct WalkOptions {
  int stream = STDOUT_FILENO;
  std::vector<AbsolutePath> paths;  // only what is at or beneath these; none means everything

  // As `git add -p`: no leaves a hunk staged, requests are left out, and the last answer commits.
  bool is_patch = false;
};

// Asks about each change in the terminal, a key at a time, and carries the answers out.
// It has `stopped` too if the person gives up.
Ending walk(const session::Session& session, const WalkOptions& options);

}  // namespace escrow::review
