#pragma once

#include <string_view>

#include "base/fd.h"
#include "base/path.h"

// The steps of `publish_file`, for callers that need them apart. Each throws `Error`.
namespace escrow {

// Writes `temporary`, mode 0600, syncs it and renames it to `path`: a crash leaves the old contents or the
// new. Returns the file, open for reading and writing. The name is durable only after `sync_directory`.
Fd replace_file(const AbsolutePath& path, const AbsolutePath& temporary, std::string_view bytes);

// Makes the names in a directory survive a power cut.
void sync_directory(const AbsolutePath& directory);

// The same, and for each directory above it too: whoever made those may not have synced them.
void sync_directory_and_parents(const AbsolutePath& directory);

}  // namespace escrow
