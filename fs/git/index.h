#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/path.h"

// Reads git's index. Git rewrites it whenever it looks at the work tree, which must not count as a change.
namespace escrow::fs {

// Whether `path` is where git keeps an index.
bool is_git_index(const AbsolutePath& path);

struct GitIndexEntry {
  std::string path;    // relative to the work tree, and not checked: it may hold ".."
  std::string object;  // in hexadecimal
  uint32_t mode = 0;   // a directory's where a sparse index leaves out all beneath it
};

// What the host's index tracks, in git's order. None if there is no such file; nothing if it cannot be read.
std::optional<std::vector<GitIndexEntry>> read_git_index(const AbsolutePath& index);

// The same for `file`, which is another version of that index.
std::optional<std::vector<GitIndexEntry>> read_git_index(const AbsolutePath& index, int file);

// Whether two open versions of `path` say the same: by their bytes, or as indexes that stage the same,
// whatever file attributes and directory listings they have cached.
bool equivalent_contents(const AbsolutePath& path, int first, int second);

}  // namespace escrow::fs
