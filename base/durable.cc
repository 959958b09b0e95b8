#include "base/durable.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/storage.h"

namespace escrow {

Fd replace_file(const AbsolutePath& path, const AbsolutePath& temporary, std::string_view bytes) {
  Fd file = open_file(temporary, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW);
  try {
    write_all(file.get(), bytes, path.str());
    // Without this a power cut could keep the rename and lose the contents.
    check(storage::sync_data(file.get()), "cannot sync {}", path.str());
    check(storage::rename(temporary, path), "cannot replace {}", path.str());
  } catch (const Error&) {
    storage::remove(temporary);
    throw;
  }
  return file;
}

void sync_directory(const AbsolutePath& directory) {
  const Fd opened = open_file(directory, O_RDONLY | O_DIRECTORY);
  // Some filesystems cannot sync a directory, and say so with EINVAL.
  if (storage::sync(opened.get()) < 0 && errno != EINVAL) fail_errno("cannot sync {}", directory.str());
}

void sync_directory_and_parents(const AbsolutePath& directory) {
  sync_directory(directory);
  // We have made no name in a directory that we cannot write or that is on another disk, nor above it.
  const AbsolutePath parent = directory.parent();
  struct stat own = {};
  struct stat above = {};
  if (!directory.is_root() && ::access(parent.c_str(), R_OK | W_OK) == 0 &&
      ::stat(directory.c_str(), &own) == 0 && ::stat(parent.c_str(), &above) == 0 &&
      own.st_dev == above.st_dev) {
    sync_directory_and_parents(parent);
  }
}

}  // namespace escrow
