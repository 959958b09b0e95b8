#pragma once

#include <string>

#include "base/path.h"

namespace escrow::session {

// A first escrow.toml, which allows the registries that the workspace's lock files and manifests call for.
// It looks at names only, two directories deep, and none of them gets into the text.
std::string starter_policy(const AbsolutePath& workspace);

}  // namespace escrow::session
