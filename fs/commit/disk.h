#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/path.h"
#include "fs/overlay/stat.h"
#include "fs/overlay/xattrs.h"

// All the I/O of a commit. No call follows a symlink anywhere in a path, and each throws `Error` on failure.
// Reads pass `storage::Hook` as writes do, so that a test can edit a file at any moment, as the person might.
namespace escrow::fs::disk {

// What a new regular file gets. Its bytes are those of `source`, if that is open, or else `bytes`.
struct NewFile {
  int source = -1;
  std::string_view bytes;
  mode_t permissions = 0600;
  std::optional<Time> modified;
  const AbsolutePath* heir_of = nullptr;  // a file whose owner and extended attributes it takes, if it may
  bool durable = false;
  XattrChanges xattrs;  // to those
};

// Nothing if it is absent.
std::optional<Stat> stat(const AbsolutePath& path);
std::vector<std::string> list(const AbsolutePath& directory);

// An empty `Fd` if no regular file is there.
Fd open(const AbsolutePath& path);

// Each fails if the path is taken.
void make_file(const AbsolutePath& path, const NewFile& file);
void make_directory(const AbsolutePath& path);
void make_symlink(const AbsolutePath& path, const std::string& target);
void make_special(const AbsolutePath& path, mode_t mode);
void rename(const AbsolutePath& from, const AbsolutePath& to);

// These two return false where the disk cannot do it, or will not for this user.
bool link(const AbsolutePath& from, const AbsolutePath& to);
bool exchange(const AbsolutePath& first, const AbsolutePath& second);

void replace(const AbsolutePath& from, const AbsolutePath& to);
void set_permissions(const AbsolutePath& path, mode_t permissions);

// Of a regular file or a directory, even one that is read-only. An error names `shown`.
void change_xattrs(const AbsolutePath& path, const XattrChanges& changes, const AbsolutePath& shown);

// Gives a file the present time, if it is there and the user may.
void touch(const AbsolutePath& path);

// With all beneath it, read-only directories too. A missing path is no error.
void remove(const AbsolutePath& path);

// A directory's names or a file's mode; or everything on a directory's disk.
void sync(const AbsolutePath& path);
void sync_disk(const AbsolutePath& directory);

}  // namespace escrow::fs::disk
