#pragma once

#include "fs/changes/difference.h"

namespace escrow::fs {

// Makes a conflict of each live difference that would replace or delete a file which a process on the host
// holds locked or open for writing. That process would go on with the old file, and its later writes be lost.
void contest_files_in_use(Differences& differences);

}  // namespace escrow::fs
