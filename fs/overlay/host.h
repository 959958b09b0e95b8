#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/path.h"
#include "fs/overlay/stat.h"

// Reading the host's files, with no rule applied, and the user's own whatever their modes. No symlink is
// followed anywhere in a path, and a path may be longer than PATH_MAX.
namespace escrow::fs::host {

// An empty `Fd` on failure, with errno set.
Fd try_open(const AbsolutePath& path, int flags);

// Whether errno `code` says that no such entry can be reached without following a symlink.
bool is_absence(int code);

// Nothing on failure, with errno set.
std::optional<Stat> try_stat(const AbsolutePath& path);

// Nothing if it is absent. Other failures throw, here and below.
std::optional<Stat> stat(const AbsolutePath& path);

struct Opened {
  Fd file;
  Stat stat;
};

// For reading. An empty `Fd` if no regular file is there.
Opened open_and_stat(const AbsolutePath& path);
inline Fd open_regular(const AbsolutePath& path) {
  return open_and_stat(path).file;
}

// The same, and empty too if the user cannot read it.
Fd try_open_regular(const AbsolutePath& path);

// Whether other machines or programs can change the disk of an open file behind this kernel's back.
bool is_on_shared_disk(int file);

std::string read_link(const AbsolutePath& path);

// A commit makes its new files beside their places, under names that begin so. The view never shows them.
inline constexpr std::string_view kTemporaryPrefix = ".escrow-";
bool is_temporary(std::string_view name);

struct Name {
  std::string name;
  uint64_t inode = 0;
  unsigned char type = 0;  // DT_*
};

// In the disk's order, without "." and "..". None if no directory is there.
std::vector<Name> list(const AbsolutePath& directory);

}  // namespace escrow::fs::host
