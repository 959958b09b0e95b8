#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "approvals/pending.h"

namespace escrow::approvals {

// What a commit has done with the outbox.
struct BatchResult {
  bool has_failed() const { return failure || std::ranges::any_of(skipped, &Pending::is_unreadable); }

  std::vector<Pending> due;            // the requests to send, in order
  std::vector<Resolution> sent;        // of the first of those
  std::optional<std::string> failure;  // why the next one failed; none after it was tried
  std::vector<Pending> skipped;        // unreadable, or tried before: only an explicit approval resends one
  bool needs_acceptance = false;       // `due` was not accepted, so nothing was changed or sent
};

}  // namespace escrow::approvals
