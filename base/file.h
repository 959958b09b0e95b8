#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/path.h"

// Plain file I/O on paths that the user owns. Each function throws `Error`, with the path or with `what`
// in its message. Descriptors are opened close-on-exec. Every change goes through base/storage.h.
namespace escrow {

Fd open_file(const AbsolutePath& path, int flags, mode_t mode = 0600);

void write_all(int fd, std::string_view bytes, std::string_view what);

// Up to `size` bytes from `offset`; fewer only at the end of the file.
std::string read_at(int fd, off_t offset, size_t size, std::string_view what);

// Reads to the end. More than `limit` bytes is an error (EFBIG).
std::string read_all(int fd, size_t limit, std::string_view what);

// Nothing if there is no such file.
std::optional<std::string> read_file(const AbsolutePath& path, size_t limit);

// Replaces `path` durably, mode 0600, and makes its parents. A crash leaves the old contents or the new.
void publish_file(const AbsolutePath& path, std::string_view bytes);

// Makes `path` and its missing parents, mode 0700.
void make_directories(const AbsolutePath& path);

// The names in a directory, sorted; none if it does not exist.
std::vector<std::string> list_directory(const AbsolutePath& path);

// Removes `path` and all beneath it, following no symlink. A missing path is no error.
void remove_tree(const AbsolutePath& path);

// `path` with every symlink resolved; nothing if it leads nowhere.
std::optional<AbsolutePath> real_path(const AbsolutePath& path);

// The real path of as much of `path` as exists, with the rest as it is.
AbsolutePath nearly_real(const AbsolutePath& path);

}  // namespace escrow
