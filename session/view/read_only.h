#pragma once

#include <span>

#include "rules/settings.h"
#include "session/observer.h"
#include "session/session.h"

namespace escrow::session {

// Throws `UsageError` if a `files.read` among `settings` would make a staged change read-only. No verb would
// list it from then on, and `rm` would delete it unasked.
void require_no_changes_in_reads(const Session& session, std::span<const rules::Setting> settings,
                                 Observer& observer);

}  // namespace escrow::session
