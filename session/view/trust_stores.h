#pragma once

#include <vector>

#include "rules/file_rules.h"
#include "session/view/tool_settings.h"

namespace escrow::session {

// The files of roots that tools use in place of the system's: those of `tool.trust_stores` that the view
// shows, and those that the tools' settings name.
std::vector<AbsolutePath> tool_trust_stores(const rules::Policy& policy, const rules::FileRules& view,
                                            const std::vector<ToolSettings>& settings);

}  // namespace escrow::session
