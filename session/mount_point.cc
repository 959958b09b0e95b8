#include "session/mount_point.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <climits>
#include <string>
#include <string_view>

#include "base/diagnostics.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/file.h"
#include "base/spawn.h"
#include "base/text.h"
#include "session/places.h"

namespace escrow::session {
namespace {

// A record is one of these letters, and then the folder's path.
constexpr char kMadeFolder = 'M';
constexpr char kFoundFolder = 'F';

AbsolutePath mount_records() {
  return state_directory() / "mounts-1";
}

AbsolutePath mount_record_of(const AbsolutePath& folder) {
  return mount_records() / hex(sha256({folder.str()}).substr(0, 16));
}

// Empty if a mount holds it, or it has just been removed.
Fd lock_mount_record(const AbsolutePath& path, int flags) {
  Fd record = open_file(path, O_RDWR | flags);
  struct stat status = {};
  if (::flock(record.get(), LOCK_EX | LOCK_NB) < 0 || ::fstat(record.get(), &status) < 0) return {};
  return status.st_nlink > 0 ? std::move(record) : Fd();
}

bool is_dead_mount(const AbsolutePath& folder) {
  struct statfs ignored = {};
  return ::statfs(folder.c_str(), &ignored) < 0 && errno == ENOTCONN;
}

void remove_if_abandoned(const AbsolutePath& path) {
  const Fd record = lock_mount_record(path, 0);
  const std::string text = record ? read_all(record.get(), PATH_MAX + 1, path.str()) : "";
  if (text.empty()) return;
  const AbsolutePath folder(std::string_view(text).substr(1));
  if (is_dead_mount(folder) && ::umount2(folder.c_str(), MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
    run_program({"fusermount3", "-uqz", "--", folder.str()}, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  if (is_dead_mount(folder)) return;
  if (text.front() == kMadeFolder) ::rmdir(folder.c_str());
  ::unlink(path.c_str());
}

// The session would wait for the mount, and the mount for the session.
void require_unseen(const Metadata& metadata, const AbsolutePath& folder) {
  if (metadata.workspace.contains(folder) ||
      metadata.files.classify(folder, true).host != rules::HostEntry::absent) {
    fail_usage(
        "cannot mount at {}, which the session can see; choose a folder outside the workspace, or none",
        folder.str());
  }
}

}  // namespace

MountPoint::MountPoint(const Session& session, const std::optional<AbsolutePath>& wanted) {
  const Metadata metadata = session.metadata();
  make_directories(mount_records());
  if (wanted) {
    const AbsolutePath folder = nearly_real(*wanted);
    require_unseen(metadata, folder);
    if (!claim(folder)) fail_usage("{} is in use by another `escrow mount`", folder.str());
    return;
  }
  // The same each time, since editors remember a project by its path.
  make_directories(state_directory() / "folders");
  const std::string name = fmt::format("{:.150}@{}", metadata.workspace.name(), session.name());
  const AbsolutePath first = nearly_real(state_directory() / "folders") / name;
  for (int count = 1; !claim(count == 1 ? first : AbsolutePath(fmt::format("{}.{}", first.str(), count)));)
    ++count;
}

bool MountPoint::claim(const AbsolutePath& folder) {
  Fd record = lock_mount_record(mount_record_of(folder), O_CREAT);
  if (!record) return false;
  made_ = ::mkdir(folder.c_str(), 0700) == 0;
  const int code = made_ ? 0 : errno;
  check(::ftruncate(record.get(), 0), "cannot record the mount");
  write_all(record.get(), (made_ ? kMadeFolder : kFoundFolder) + folder.str(), "the record of the mount");
  if (!made_ && code != EEXIST) throw system_failure(code, "cannot make " + folder.str());
  if (struct stat status = {};
      check(::stat(folder.c_str(), &status), "cannot mount at {}", folder.str()) == 0 &&
      (!S_ISDIR(status.st_mode) || !list_directory(folder).empty())) {
    fail_usage("cannot mount at {}: it is not an empty folder", folder.str());
  }
  path_ = folder;
  record_ = std::move(record);
  return true;
}

MountPoint::~MountPoint() {
  if (is_dead_mount(path_)) return;
  if (made_) ::rmdir(path_.c_str());
  ::unlink(mount_record_of(path_).c_str());
}

void MountPoint::remove_abandoned() {
  try {
    for (const std::string& name : list_directory(mount_records())) {
      try {
        remove_if_abandoned(mount_records() / name);
      } catch (const Error& error) {
        diagnose("an abandoned mount stays: {}", error.what());
      }
    }
  } catch (const Error& error) {
    diagnose("no abandoned mounts were sought: {}", error.what());
  }
}

}  // namespace escrow::session
