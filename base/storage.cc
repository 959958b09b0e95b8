#include "base/storage.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

namespace escrow::storage {

using Kind = Call::Kind;

Hook::Hook(Handler handler)
    : earlier_(current_), handler_([this, own = std::move(handler)](const Call& call, const SystemCall& run) {
        return own(call, [&] { return earlier_ != nullptr ? (*earlier_)(call, run) : run(); });
      }) {
  current_ = &handler_;
}

Hook::~Hook() {
  current_ = earlier_;
}

int open(Entry entry, int flags, mode_t mode) {
  const auto run = [&] { return ::openat(entry.directory, entry.name, flags | O_CLOEXEC, mode); };
  return (flags & (O_CREAT | O_TRUNC)) != 0 ? perform({Kind::create, entry}, run) : run();
}

int make_directory(Entry entry) {
  return perform({Kind::create, entry}, [&] { return ::mkdirat(entry.directory, entry.name, 0700); });
}

ssize_t write(int file, std::string_view bytes) {
  return perform({.kind = Kind::write, .file = file},
                 [&] { return ::write(file, bytes.data(), bytes.size()); });
}

ssize_t write(int file, std::string_view bytes, off_t offset) {
  return perform({.kind = Kind::write, .file = file},
                 [&] { return ::pwrite(file, bytes.data(), bytes.size(), offset); });
}

int truncate(int file, off_t size) {
  return perform({.kind = Kind::write, .file = file}, [&] { return ::ftruncate(file, size); });
}

int sync(int file) {
  return perform({.kind = Kind::sync, .file = file}, [&] { return ::fsync(file); });
}

int sync_data(int file) {
  return perform({.kind = Kind::sync, .file = file}, [&] { return ::fdatasync(file); });
}

int sync_disk(int file) {
  return perform({.kind = Kind::sync_disk, .file = file}, [&] { return ::syncfs(file); });
}

int link(Entry from, Entry to) {
  return perform({Kind::link, to, from},
                 [&] { return ::linkat(from.directory, from.name, to.directory, to.name, 0); });
}

int rename(Entry from, Entry to, unsigned flags) {
  return perform({.kind = Kind::rename, .entry = to, .from = from, .flags = flags},
                 [&] { return ::renameat2(from.directory, from.name, to.directory, to.name, flags); });
}

int remove(Entry entry, int flags) {
  return perform({.kind = Kind::remove, .entry = entry, .flags = static_cast<unsigned>(flags)},
                 [&] { return ::unlinkat(entry.directory, entry.name, flags); });
}

}  // namespace escrow::storage
