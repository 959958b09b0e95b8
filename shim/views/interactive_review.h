#pragma once

#include <unistd.h>

#include <vector>

#include "base/path.h"
#include "review/answers.h"

namespace escrow::views {

struct ReviewOptions {
  int stream = STDOUT_FILENO;
  std::vector<AbsolutePath> paths;  // only what is at or beneath these; none means everything

  // As `git add -p`: no leaves a hunk staged, requests are left out, and the last answer commits.
  bool is_patch = false;
};

// Asks about each change in the terminal, a key at a time, and applies the answers.
// Returns `stopped` too if the person cancels.
review::ReviewStatus review_interactively(const session::Session& session, const ReviewOptions& options);

}  // namespace escrow::views
