#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <filesystem>

#include "base/digest.h"
#include "base/durable.h"
#include "base/error.h"
#include "base/handle.h"
#include "base/storage.h"
#include "base/text.h"

namespace escrow {
namespace {

// `path` is for messages: it may be longer than a system call takes.
void remove_entry(storage::Entry entry, const AbsolutePath& path) {
  if (storage::remove(entry) == 0 || errno == ENOENT || errno == ENOTDIR) return;
  if (errno != EISDIR) fail_errno("cannot remove {}", path.str());
  const int opened = storage::open(entry, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (opened < 0 && errno == ENOENT) return;
  const Handle<DIR, ::closedir> directory(::fdopendir(check(opened, "cannot list {}", path.str())));
  if (!directory) fail_errno("cannot list {}", path.str());
  std::vector<std::string> names;
  while (const dirent* const each = ::readdir(directory.get())) names.emplace_back(each->d_name);
  for (const std::string& name : names) {
    if (name != "." && name != "..") remove_entry({::dirfd(directory.get()), name.c_str()}, path / name);
  }
  if (storage::remove(entry, AT_REMOVEDIR) < 0 && errno != ENOENT) fail_errno("cannot remove {}", path.str());
}

}  // namespace

Fd open_file(const AbsolutePath& path, int flags, mode_t mode) {
  return Fd(check(storage::open(path, flags, mode), "cannot open {}", path.str()));
}

void write_all(int fd, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        check(uninterrupted([&] { return storage::write(fd, bytes); }), "cannot write {}", what));
  }
}

std::string read_at(int fd, off_t offset, size_t size, std::string_view what) {
  std::string bytes(size, '\0');
  size_t done = 0;
  while (done < size) {
    const ssize_t count =
        check(uninterrupted([&] { return ::pread(fd, &bytes[done], size - done, offset + done); }),
              "cannot read {}", what);
    if (count == 0) break;
    done += count;
  }
  bytes.resize(done);
  return bytes;
}

std::string read_all(int fd, size_t limit, std::string_view what) {
  std::string bytes;
  std::array<char, 16384> buffer;
  while (const ssize_t count = check(uninterrupted([&] { return ::read(fd, buffer.data(), buffer.size()); }),
                                     "cannot read {}", what)) {
    bytes.append(buffer.data(), count);
    if (bytes.size() > limit) throw Error(fmt::format("{} is larger than {}", what, byte_size(limit)), EFBIG);
  }
  return bytes;
}

std::optional<std::string> read_file(const AbsolutePath& path, size_t limit) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  if (!file) fail_errno("cannot open {}", path.str());
  return read_all(file.get(), limit, path.str());
}

void publish_file(const AbsolutePath& path, std::string_view bytes) {
  make_directories(path.parent());
  replace_file(path, path.parent() / fmt::format(".{}.{}", path.name(), hex(random_bytes(6))), bytes);
  sync_directory_and_parents(path.parent());
}

void make_directories(const AbsolutePath& path) {
  if (storage::make_directory(path) == 0 || errno == EEXIST) return;
  if (errno == ENOENT) {
    make_directories(path.parent());
    if (storage::make_directory(path) == 0 || errno == EEXIST) return;
  }
  fail_errno("cannot make the directory {}", path.str());
}

std::vector<std::string> list_directory(const AbsolutePath& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path.str(), error), end; entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error && error.value() != ENOENT) throw system_failure(error.value(), "cannot list " + path.str());
  std::ranges::sort(names);
  return names;
}

void remove_tree(const AbsolutePath& path) {
  remove_entry(path, path);
}

std::optional<AbsolutePath> real_path(const AbsolutePath& path) {
  // Most paths pass no symlink, which one call can tell where realpath makes one for each name.
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  if (Fd(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how))) return path;
  if (errno == ENOENT) return std::nullopt;
  std::array<char, PATH_MAX> buffer;
  if (::realpath(path.c_str(), buffer.data()) == nullptr) return std::nullopt;
  return AbsolutePath(buffer.data());
}

AbsolutePath nearly_real(const AbsolutePath& path) {
  if (std::optional<AbsolutePath> real = real_path(path)) return *real;
  return path.is_root() ? path : nearly_real(path.parent()) / path.name();
}

}  // namespace escrow
