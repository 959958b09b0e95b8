#pragma once

#include <string_view>

#include "fs/changes/difference.h"

namespace escrow::fs {

// How the view differs from what it was at a checkpoint: each `before` is the checkpoint's version, and the
// host plays no part. For showing, not for committing. Throws `UsageError` for an unknown checkpoint.
Differences differences_since(OverlayState& state, std::string_view checkpoint);

}  // namespace escrow::fs
