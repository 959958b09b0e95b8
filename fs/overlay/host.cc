#include "fs/overlay/host.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/error.h"
#include "fs/overlay/owners_rights.h"

namespace escrow::fs::host {
namespace {

Fd open_at(int directory, const char* path, int flags) {
  open_how how{.flags = static_cast<uint64_t>(flags | O_CLOEXEC | O_NOFOLLOW),
               .resolve = RESOLVE_NO_SYMLINKS};
  const auto open = [&]() -> int {
    return uninterrupted([&] { return ::syscall(SYS_openat2, directory, path, &how, sizeof how); });
  };
  Fd file(open());
  return file || errno != EACCES ? std::move(file) : open_as_owner(open);
}

}  // namespace

Fd try_open(const AbsolutePath& path, int flags) {
  const std::string& text = path.str();
  Fd above;
  size_t start = 0;
  while (text.size() - start >= PATH_MAX) {
    const size_t end = text.rfind('/', start + PATH_MAX - 1);
    if (end <= start) break;
    above = open_at(above.get(), text.substr(start, end - start).c_str(), O_PATH | O_DIRECTORY);
    if (!above) return above;
    start = end + 1;
  }
  return open_at(above.get(), &text[start], flags);
}

bool is_absence(int code) {
  return code == ENOENT || code == ENOTDIR || code == ELOOP;
}

std::optional<Stat> try_stat(const AbsolutePath& path) {
  const Fd entry = try_open(path, O_PATH);
  return entry ? stat_at(entry.get(), "") : std::nullopt;
}

std::optional<Stat> stat(const AbsolutePath& path) {
  std::optional<Stat> found = try_stat(path);
  if (!found && !is_absence(errno)) fail_errno("cannot examine {}", path.str());
  return found;
}

Opened open_and_stat(const AbsolutePath& path) {
  // A FIFO may have taken the file's place, and must not block us.
  Fd file = try_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file && !is_absence(errno) && errno != ENXIO) fail_errno("cannot open {}", path.str());
  const Stat stat = file ? stat_of(file.get()) : Stat();
  return {stat.is_regular() ? std::move(file) : Fd(), stat};
}

Fd try_open_regular(const AbsolutePath& path) {
  Fd file = try_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  return file && stat_of(file.get()).is_regular() ? std::move(file) : Fd();
}

bool is_on_shared_disk(int file) {
  constexpr auto kShared =
      std::to_array<uint32_t>({NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, V9FS_MAGIC,
                               FUSE_SUPER_MAGIC, CEPH_SUPER_MAGIC, AFS_FS_MAGIC});
  struct statfs disk{};
  return ::fstatfs(file, &disk) != 0 || std::ranges::count(kShared, static_cast<uint32_t>(disk.f_type)) > 0;
}

std::string read_link(const AbsolutePath& path) {
  const Fd link = try_open(path, O_PATH);
  if (!link) fail_errno("cannot open {}", path.str());
  std::array<char, PATH_MAX> target;
  const size_t size = check(::readlinkat(link.get(), "", target.data(), target.size()),
                            "cannot read the link {}", path.str());
  return {target.data(), size};
}

bool is_temporary(std::string_view name) {
  constexpr size_t kDigits = 8;
  if (!name.starts_with(kTemporaryPrefix)) return false;
  name.remove_prefix(kTemporaryPrefix.size());
  return name.find_first_not_of("0123456789abcdef") == kDigits && name[kDigits] == '-';
}

std::vector<Name> list(const AbsolutePath& directory) {
  const Fd opened = try_open(directory, O_RDONLY | O_DIRECTORY);
  if (!opened && is_absence(errno)) return {};
  if (!opened) fail_errno("cannot list {}", directory.str());
  std::vector<Name> names;
  alignas(dirent64) std::array<char, 32768> buffer;
  while (const ssize_t size = ::getdents64(opened.get(), buffer.data(), buffer.size())) {
    if (size < 0 && errno == ENOENT) break;
    check(size, "cannot list {}", directory.str());
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.push_back({std::string(name), entry->d_ino, entry->d_type});
    }
  }
  return names;
}

}  // namespace escrow::fs::host
