#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "approvals/pending.h"

namespace escrow::approvals {

// What a commit has done with the outbox.
struct Dispatched {
  bool has_failed() const {
    return !failure.empty() || std::ranges::any_of(skipped, &Pending::is_unreadable);
  }

  std::vector<Pending> due;       // those that the commit is about
  std::vector<std::string> sent;  // a line for each of the first of them
  std::string failure;            // of the next one, after which none was tried
  std::vector<Pending> skipped;   // unreadable; or tried before, and so never sent again unasked
  bool is_unaccepted = false;     // so nothing was changed or sent
};

}  // namespace escrow::approvals
