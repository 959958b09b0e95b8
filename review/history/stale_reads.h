#pragma once

#include <string>
#include <vector>

#include "audit/time.h"
#include "session/session.h"

// Files that the command read and left alone, and that the person has changed since. No commit conflicts with
// those, yet the command's work may rest on their old text. The log says when each was last read, and the
// host when it last changed, so a run pays nothing for this.
namespace escrow::review {

struct StaleRead {
  std::string name;  // as `status` names it
  audit::Milliseconds time = 0;
  bool is_deleted = false;
};

// Sorted by name. None if the log is damaged.
std::vector<StaleRead> find_stale_reads(const session::Session& session, const session::Metadata& metadata);
std::vector<AbsolutePath> stale_read_paths(const session::Session& session,
                                           const session::Metadata& metadata);

}  // namespace escrow::review
