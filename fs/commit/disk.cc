#include "fs/commit/disk.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <array>
#include <cstdio>

#include "base/error.h"
#include "base/file.h"
#include "base/storage.h"
#include "base/text.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"

namespace escrow::fs::disk {
namespace {

using Kind = storage::Call::Kind;

// A path as the calls that end in "at" take it.
class Located {
 public:
  explicit Located(const AbsolutePath& path)
      : directory_(host::try_open(path.parent(), O_PATH | O_DIRECTORY)), name_(path.name()) {
    if (!directory_) fail_errno("cannot open {}", path.parent().str());
  }

  int directory() const { return directory_.get(); }
  const char* name() const { return name_.c_str(); }
  storage::Entry entry() const { return {directory(), name()}; }

 private:
  Fd directory_;
  std::string name_;
};

int rename_with(const AbsolutePath& from, const AbsolutePath& to, unsigned flags) {
  const Located source(from);
  const Located target(to);
  return storage::rename(source.entry(), target.entry(), flags);
}

bool is_unsupported(int code) {
  return code == EINVAL || code == ENOSYS || code == EOPNOTSUPP;
}

// As an editor that saves by renaming does, and as forgiving. Not security.capability and the like, which
// would vouch for bytes that they never covered.
void inherit(int file, const AbsolutePath& path, const XattrChanges& own) {
  constexpr const char* kAcl = "system.posix_acl_access";
  const Fd old = host::try_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!old) return;
  for (const auto& [name, value] : xattrs_of(old)) {
    if (!own.entries().contains(name)) ::fsetxattr(file, name.c_str(), value.data(), value.size(), 0);
  }
  if (const auto acl = xattr_of(old, kAcl)) ::fsetxattr(file, kAcl, acl->data(), acl->size(), 0);
  const Stat stat = stat_of(old.get());
  if (::fchown(file, stat.uid, stat.gid) != 0) std::ignore = ::fchown(file, -1, stat.gid);
}

// Removes first, to make room. As a system call, it returns -1 on failure.
int apply_xattrs(int file, const XattrChanges& changes) {
  for (const auto& [name, entry] : changes.entries()) {
    if (!entry.after && ::fremovexattr(file, name.c_str()) < 0 && errno != ENODATA && errno != EOPNOTSUPP)
      return -1;
  }
  for (const auto& [name, entry] : changes.entries()) {
    const XattrChanges::Value& value = entry.after;
    if (value && ::fsetxattr(file, name.c_str(), value->data(), value->size(), 0) < 0) return -1;
  }
  return 0;
}

// Runs system calls, which may throw on the way to their path. Returns the errno, or 0.
template <typename Run>
int attempt(Run run) {
  try {
    return run() < 0 ? errno : 0;
  } catch (const Error& error) {
    return error.code() != 0 ? error.code() : EIO;
  }
}

template <typename Run>
void require(std::string_view action, const AbsolutePath& path, Run run) {
  if (const int code = attempt(run))
    throw system_failure(code, fmt::format("cannot {} {}", action, path.str()));
}

void before_read(const AbsolutePath& path) {
  check(storage::perform({Kind::read, path}, [] { return 0; }), "cannot read {}", path.str());
}

}  // namespace

std::optional<Stat> stat(const AbsolutePath& path) {
  before_read(path);
  return host::stat(path);
}

std::vector<std::string> list(const AbsolutePath& directory) {
  before_read(directory);
  std::vector<std::string> names;
  for (host::Name& each : host::list(directory)) names.push_back(std::move(each.name));
  return names;
}

Fd open(const AbsolutePath& path) {
  before_read(path);
  return host::open_regular(path);
}

void make_file(const AbsolutePath& path, const NewFile& file) {
  Fd made;
  require("create", path, [&] {
    made.reset(storage::open(Located(path).entry(), O_WRONLY | O_CREAT | O_EXCL));
    return made.get();
  });
  require("write", path, [&] {
    if (file.source >= 0) copy_contents(file.source, made.get());
    write_all(made.get(), file.bytes, path.str());
    if (apply_xattrs(made.get(), file.xattrs) < 0) return -1;
    if (file.heir_of != nullptr) inherit(made.get(), *file.heir_of, file.xattrs);
    // Some disks have no modes, and say so with EPERM.
    if (::fchmod(made.get(), file.permissions) != 0 && errno != EPERM && errno != EOPNOTSUPP) return -1;
    if (!file.modified) return 0;
    const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, file.modified->spec()}};
    return ::futimens(made.get(), times.data());
  });
  if (file.durable) require("sync", path, [&] { return storage::sync(made.get()); });
}

void make_directory(const AbsolutePath& path) {
  require("make the directory", path, [&] { return storage::make_directory(Located(path).entry()); });
}

void make_symlink(const AbsolutePath& path, const std::string& target) {
  require("make the symlink", path, [&] {
    const Located at(path);
    return storage::perform({Kind::create, at.entry()},
                            [&] { return ::symlinkat(target.c_str(), at.directory(), at.name()); });
  });
}

void make_special(const AbsolutePath& path, mode_t mode) {
  require("make", path, [&] {
    const Located at(path);
    return storage::perform({Kind::create, at.entry()},
                            [&] { return ::mknodat(at.directory(), at.name(), mode, 0); });
  });
  set_permissions(path, mode & ALLPERMS);
}

void rename(const AbsolutePath& from, const AbsolutePath& to) {
  int code = attempt([&] { return rename_with(from, to, RENAME_NOREPLACE); });
  // Network disks cannot refuse to replace, so there the check is a step of its own.
  if (is_unsupported(code)) code = stat(to) ? EEXIST : attempt([&] { return rename_with(from, to, 0); });
  if (code != 0) throw system_failure(code, fmt::format("cannot rename {} to {}", from.str(), to.str()));
}

bool link(const AbsolutePath& from, const AbsolutePath& to) {
  const int code = attempt([&] {
    const Located source(from);
    const Located target(to);
    return storage::link(source.entry(), target.entry());
  });
  if (code == EXDEV || code == EPERM || code == EACCES || code == EMLINK || is_unsupported(code))
    return false;
  if (code != 0) throw system_failure(code, fmt::format("cannot link {} to {}", from.str(), to.str()));
  return true;
}

bool exchange(const AbsolutePath& first, const AbsolutePath& second) {
  const int code = attempt([&] { return rename_with(first, second, RENAME_EXCHANGE); });
  if (code != 0 && !is_unsupported(code)) throw system_failure(code, "cannot replace " + second.str());
  return code == 0;
}

void replace(const AbsolutePath& from, const AbsolutePath& to) {
  require("replace", to, [&] { return rename_with(from, to, 0); });
}

void set_permissions(const AbsolutePath& path, mode_t permissions) {
  require("change the mode of", path, [&] {
    // Through /proc, because fchmod takes no O_PATH descriptor and fchmodat would follow a symlink.
    const Fd entry = host::try_open(path, O_PATH);
    if (!entry) return -1;
    const std::string name = fmt::format("/proc/self/fd/{}", entry.get());
    return storage::perform({.kind = Kind::write, .file = entry.get()},
                            [&] { return ::chmod(name.c_str(), permissions); });
  });
}

void change_xattrs(const AbsolutePath& path, const XattrChanges& changes, const AbsolutePath& shown) {
  require("set the extended attributes of", shown, [&] {
    const Fd file = host::try_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!file) return -1;
    const mode_t permissions = stat_of(file.get()).permissions();
    const bool is_unlocked = (permissions & S_IWUSR) == 0 && ::fchmod(file.get(), permissions | S_IWUSR) == 0;
    const int result = storage::perform({.kind = Kind::write, .file = file.get()},
                                        [&] { return apply_xattrs(file.get(), changes); });
    return is_unlocked && ::fchmod(file.get(), permissions) < 0 ? -1 : result;
  });
}

void touch(const AbsolutePath& path) {
  const Fd file = host::try_open_regular(path);
  // Not UTIME_NOW: the kernel's clock for that lags behind the times that a commit gives.
  const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, Time::now().spec()}};
  const auto set = [&] { return ::futimens(file.get(), times.data()); };
  if (file && storage::perform({.kind = Kind::write, .file = file.get()}, set) < 0 && errno != EPERM)
    fail_errno("cannot set the time of {}", path.str());
}

void remove(const AbsolutePath& path) {
  const auto unlink = [&](int flags) { return storage::remove(Located(path).entry(), flags); };
  const int code = attempt([&] { return unlink(0); });
  if (code == 0 || host::is_absence(code)) return;
  const std::optional<Stat> found = stat(path);
  if (!found) return;
  if (!found->is_directory()) throw system_failure(code, "cannot remove " + path.str());
  if ((found->mode & S_IRWXU) != S_IRWXU) set_permissions(path, found->permissions() | S_IRWXU);
  for (const std::string& name : list(path)) remove(path / name);
  require("remove", path, [&] { return unlink(AT_REMOVEDIR); });
}

void sync(const AbsolutePath& path) {
  require("sync", path, [&] {
    const Fd opened = host::try_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!opened) return host::is_absence(errno) ? 0 : -1;
    return storage::sync(opened.get()) == 0 || errno == EINVAL ? 0 : -1;
  });
}

void sync_disk(const AbsolutePath& directory) {
  require("sync", directory, [&] {
    const Fd opened = host::try_open(directory, O_RDONLY | O_DIRECTORY);
    return opened ? storage::sync_disk(opened.get()) : -1;
  });
}

}  // namespace escrow::fs::disk
