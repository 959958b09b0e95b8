#pragma once

#include <sys/types.h>

#include "base/path.h"
#include "review/history/turn_log.h"

namespace escrow::review {

// Passes on what `status` needs of a log, at a cost that does not grow with the events that it leaves out:
// - file events that were denied, or are about places that are not staged;
// - programs that were allowed to start;
// - listings, and reads by git, which opens whatever has changed in order to hash it and shows the agent
//   nothing;
// - some or all reads of a file but its last.
// Returns how many of the log's bytes that covered. Throws at damage, as a `LogReader` does.
off_t read_work_log(const AbsolutePath& log, const StagedRoots& staged, const EventVisitor& visit);

// The same for each log that `read_turn_logs` reads.
void read_work_logs(const session::Session& session, const StagedRoots& staged, const TurnLogVisitor& visit);

}  // namespace escrow::review
