#pragma once

#include <span>

#include "rules/file_rules.h"
#include "rules/settings.h"

namespace escrow::session {

// Warns of each --hide among `flags` that has no wildcard and names nothing, as after a slip of the hand.
// A bare name is sought only in small trees.
void warn_of_idle_hides(std::span<const rules::Setting> flags, const rules::FileRules& view);

}  // namespace escrow::session
