#pragma once

#include <span>
#include <string>
#include <vector>

#include "rules/file_rules.h"
#include "rules/settings.h"

namespace escrow::session {

// A warning for each --hide among `flags` that has no wildcard and names nothing, as after a slip of the
// hand. A bare name is sought only in small trees.
std::vector<std::string> unmatched_hide_warnings(std::span<const rules::Setting> flags,
                                                 const rules::FileRules& view);

}  // namespace escrow::session
