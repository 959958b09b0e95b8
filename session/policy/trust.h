#pragma once

#include <string_view>

#include "base/path.h"

// A workspace's policy may come from a stranger, or from the agent, and can run commands and uncover files.
// So it counts only when the user has accepted those very bytes, for that workspace.
namespace escrow::session {

enum class Trust { never_given, for_other_text, given };

Trust trust_in(const AbsolutePath& workspace, std::string_view text);

// Replaces the trust in any earlier text.
void grant_trust(const AbsolutePath& workspace, std::string_view text);
void revoke_trust(const AbsolutePath& workspace);

}  // namespace escrow::session
