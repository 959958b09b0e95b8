#pragma once

#include "fs/changes/difference.h"

namespace escrow::fs {

// How the view differs between two snapshots of one overlay: each `before` is the earlier one's version. For
// showing, not for committing.
Differences differences_between(const Snapshot& earlier, const Snapshot& later);

}  // namespace escrow::fs
