#pragma once

#include "fs/changes/difference.h"

namespace escrow::fs {

// An SQLite database and the write-ahead log or journal beside it are one thing in several files. SQLite
// would replay one side's log into the other side's database, and so undo rows. This makes a conflict of each
// live difference that would bring such a pair together.
void contest_database_files(Differences& differences);

}  // namespace escrow::fs
