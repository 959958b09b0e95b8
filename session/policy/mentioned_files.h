#pragma once

#include <span>
#include <vector>

#include "rules/settings.h"
#include "session/policy/agent_settings.h"

namespace escrow::session {

// Settings that show the files which an agent's own settings and instructions lead to:
//
//   files.scratch        in a profile, the files that a `*` in the last name matches
//   files.instructions   these files, and those that they import with `@PATH`
//   files.above          files of these names in the folders above the workspace, and their imports
//   files.named          the files that these references name
//   files.programs       the programs in these command lines, each with its package
//
// The sources in `AgentSettings::unusual_files` are shown too, masked. Nothing in the workspace is followed.
std::vector<rules::Setting> mentioned_files(std::span<const rules::Setting> layers, AgentSettings& agent);

}  // namespace escrow::session
