#include "sandbox/root.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

namespace escrow::sandbox {
namespace {

// Any directory of the host would do: only this mount namespace sees it covered.
constexpr const char* kMountPoint = "/tmp";

AbsolutePath in_view(std::string_view path) {
  return AbsolutePath(kMountPoint) / path.substr(1);
}

void mount_new(const char* type, std::string_view path, unsigned long flags, const char* options) {
  check(::mount(type, in_view(path).c_str(), type, flags | MS_NOSUID, options),
        "cannot mount {} in the sandbox", path);
}

void make_directory(std::string_view path) {
  check(::mkdir(in_view(path).c_str(), 0755), "cannot make {} in the sandbox", path);
}

void make_link(const char* target, std::string_view path) {
  check(::symlink(target, in_view(path).c_str()), "cannot make {} in the sandbox", path);
}

void bind_mount(const std::string& source, std::string_view path, bool is_directory) {
  if (is_directory) {
    make_directories(in_view(path));
  } else {
    open_file(in_view(path), O_WRONLY | O_CREAT);
  }
  check(::mount(source.c_str(), in_view(path).c_str(), nullptr, MS_BIND, nullptr),
        "cannot mount {} in the sandbox", path);
}

void mount_proc(const AbsolutePath& place) {
  if (::mount("proc", place.c_str(), "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) == 0) return;
  fail(
      "{}. The kernel refuses when parts of the host's /proc are covered; start a Docker container with "
      "--security-opt systempaths=unconfined",
      system_failure(errno, "cannot mount /proc in the sandbox").what());
}

// sysfs shows the hardware and only this namespace's network devices.
// Where the kernel refuses it, /sys stays empty.
void mount_sys() {
  ::mount("sysfs", in_view("/sys").c_str(), "sysfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr);
}

void mount_dev() {
  mount_new("tmpfs", "/dev", MS_NOEXEC, "mode=755,size=64k,nr_inodes=1k");
  for (const char* device :
       {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
    bind_mount(device, device, false);
  }
  make_directory("/dev/pts");
  mount_new("devpts", "/dev/pts", MS_NOEXEC, "newinstance,ptmxmode=666,mode=620");
  make_directory("/dev/shm");
  make_link("pts/ptmx", "/dev/ptmx");
  make_link("/proc/self/fd", "/dev/fd");
  make_link("/proc/self/fd/0", "/dev/stdin");
  make_link("/proc/self/fd/1", "/dev/stdout");
  make_link("/proc/self/fd/2", "/dev/stderr");
}

// /dev/shm, /run and /tmp are parts of one tmpfs, so that one size limits them. /tmp is bound last, and
// covers the root of that tmpfs.
void mount_temporary(std::vector<Fd>& handles) {
  constexpr int kSpareContexts = 8;
  mount_new("tmpfs", "/tmp", MS_NODEV, "mode=755");
  const AbsolutePath whole = in_view("/tmp");
  handles.push_back(open_file(whole, O_PATH));
  for (int i = 0; i < kSpareContexts; ++i) {
    handles.emplace_back(check(::fspick(AT_FDCWD, whole.c_str(), FSPICK_CLOEXEC), "cannot configure /tmp"));
  }
  for (const std::string_view path : {"/dev/shm", "/run", "/tmp"}) {
    const std::string part = fmt::format("/tmp/{}", AbsolutePath(path).name());
    make_directory(part);
    check(::chmod(in_view(part).c_str(), path == "/run" ? 0755 : 01777), "cannot make {} in the sandbox",
          path);
    check(::mount(in_view(part).c_str(), in_view(path).c_str(), nullptr, MS_BIND, nullptr),
          "cannot mount {} in the sandbox", path);
  }
}

void mount_back(int source, const std::string& path) {
  struct stat status = {};
  check(::fstat(source, &status), "cannot examine {}", path);
  make_directories(in_view(path).parent());
  if (S_ISLNK(status.st_mode)) {
    std::string target(PATH_MAX, '\0');
    target.resize(check(::readlinkat(source, "", target.data(), target.size()), "cannot read {}", path));
    make_link(target.c_str(), path);
  } else {
    bind_mount(fmt::format("/proc/self/fd/{}", source), path, S_ISDIR(status.st_mode));
  }
}

}  // namespace

Fd open_fuse_device() {
  Fd device(::open("/dev/fuse", O_RDWR | O_CLOEXEC));
  if (device) return device;
  const int code = errno;
  fail("{}. escrow needs FUSE: {}", system_failure(code, "cannot open /dev/fuse").what(),
       code == EACCES ? "let every user open it with `sudo chmod 666 /dev/fuse`, as installing fuse3 does"
                      : "run `sudo modprobe fuse`, or start the container with --device /dev/fuse");
}

void mount_view(int device, std::string_view extra_options) {
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr),
        "cannot make the sandbox's mounts private");
  const std::string options = fmt::format("fd={},rootmode=40000,user_id={},group_id={},{}", device,
                                          ::geteuid(), ::getegid(), extra_options);
  if (::mount("escrow", kMountPoint, "fuse.escrow", MS_NOSUID | MS_NODEV, options.c_str()) == 0) return;
  fail(
      "{}. escrow needs FUSE in a user namespace: Linux 5.14 or later, with /dev/fuse the real device and no "
      "security module forbidding the mount",
      system_failure(errno, "cannot mount the overlay").what());
}

void try_proc() {
  mount_proc(AbsolutePath("/proc"));
}

std::vector<Fd> enter_view(std::span<const std::string> mounted_back) {
  std::vector<Fd> sources;
  for (const std::string& path : mounted_back)
    sources.push_back(open_file(in_view(path), O_PATH | O_NOFOLLOW));

  mount_proc(in_view("/proc"));
  mount_sys();
  mount_dev();
  std::vector<Fd> handles;
  handles.push_back(open_file(in_view("/proc"), O_PATH));
  mount_temporary(handles);
  for (size_t i = 0; i < sources.size(); ++i) mount_back(sources[i].get(), mounted_back[i]);

  // The old root ends up on top of the new one, from where it can be detached.
  check(::chdir(kMountPoint), "cannot enter the overlay");
  check(::syscall(SYS_pivot_root, ".", "."), "cannot make the overlay the root");
  check(::umount2(".", MNT_DETACH), "cannot detach the host's root");
  check(::chdir("/"), "cannot enter the overlay");
  return handles;
}

}  // namespace escrow::sandbox
