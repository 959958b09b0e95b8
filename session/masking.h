#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "fs/overlay/mask.h"
#include "secrets/mask_version.h"
#include "session/session.h"

namespace escrow::session {

// The mask of a session's overlay. It costs nothing until a masked file is opened.
// With `remember`, each placeholder that it hands out is added to the session's list.
std::shared_ptr<const fs::Mask> mask_for(const Session& session, bool remember);

// That of the session's first run, or the latest for a new session.
secrets::MaskVersion mask_version_of(const std::optional<Session>& session);

// The placeholders that a session's commands were given, so that a review can point out where they ended up.
// Those too short to be told from ordinary words are left out.
std::set<std::string> placeholders_of(const Session& session);
void remember_placeholders(const Session& session, const std::set<std::string>& placeholders);

}  // namespace escrow::session
