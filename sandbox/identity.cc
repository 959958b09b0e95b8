#include "sandbox/identity.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/wait.h>

#include <cstdint>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "base/file.h"
#include "base/pipe.h"

namespace escrow::sandbox {
namespace {

// Above the ranges that distributions and systemd hand to users and containers.
constexpr uint32_t kUnassignedId = 0x70000000;
constexpr uint32_t kNobody = 65534;

// What `id` is in the user namespace above ours, if it exists in ours.
std::optional<uint64_t> outer_id(std::string_view map, uint32_t id) {
  std::istringstream ranges(read_file(AbsolutePath("/proc/self") / map, 1 << 16).value_or(""));
  for (uint64_t inner = 0, outer = 0, count = 0; ranges >> inner >> outer >> count;) {
    if (id >= inner && id - inner < count) return outer + (id - inner);
  }
  return std::nullopt;
}

// The host id that root has inside. Nothing when root is itself an ordinary user's only id, as under `unshare
// --map-root-user`.
std::optional<uint32_t> stand_in_for_root() {
  for (const uint32_t id : {kUnassignedId, kNobody}) {
    if (outer_id("uid_map", id) && outer_id("gid_map", id)) return id;
  }
  if (outer_id("uid_map", 0).value_or(0) != 0) return std::nullopt;
  fail(
      "this container has no user but root to run the command as; give it a range of ids, or start escrow as "
      "an ordinary user");
}

void write_setting(pid_t process, std::string_view name, std::string_view value) {
  const AbsolutePath path(fmt::format("/proc/{}/{}", process, name));
  write_all(open_file(path, O_WRONLY).get(), value, path.str());
}

// Gives the caller's ids these numbers in the child namespace that `process` has made.
void map_ids(pid_t process, uid_t uid, gid_t gid) {
  write_setting(process, "uid_map", fmt::format("{} {} 1", uid, ::geteuid()));
  write_setting(process, "gid_map", fmt::format("{} {} 1", gid, ::getegid()));
}

}  // namespace

void map_identity(pid_t process) {
  const uid_t uid = ::geteuid();
  const gid_t gid = ::getegid();
  const std::optional<uint32_t> stand_in = uid == 0 ? stand_in_for_root() : std::nullopt;
  if (!stand_in) write_setting(process, "setgroups", "deny");
  write_setting(process, "uid_map", fmt::format("{} {} 1", uid, stand_in.value_or(uid)));
  write_setting(process, "gid_map", fmt::format("{} {} 1", gid, stand_in.value_or(gid)));
}

void map_nested_identity(pid_t process) {
  const bool is_root = ::geteuid() == 0;
  map_ids(process, is_root ? kUnassignedId : ::geteuid(), is_root ? kUnassignedId : ::getegid());
}

void regain_root(gid_t gid) {
  // Only a process in the namespace above can map a group without also forbidding setgroups.
  const pid_t process = ::getpid();
  Pipe has_unshared = make_pipe();
  const pid_t mapper = check(::fork(), "cannot start a process in the sandbox");
  if (mapper == 0) {
    has_unshared.write_end.reset();
    try {
      read_all(has_unshared.read_end.get(), 1, "a pipe");
      map_ids(process, 0, gid);
    } catch (const Error&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  check(::unshare(CLONE_NEWUSER), "cannot make the command's user namespace");
  has_unshared.write_end.reset();
  int status = 0;
  if (::waitpid(mapper, &status, 0) < 0 || status != 0)
    fail("cannot map root in the command's user namespace");
}

void assume_identity(uid_t uid, gid_t gid) {
  // Only root may drop its supplementary groups, and only root's would give access that must not remain.
  if (::setgroups(0, nullptr) < 0 && errno != EPERM) fail_errno("cannot drop supplementary groups");
  check(::setresgid(gid, gid, gid), "cannot become group {} in the sandbox", gid);
  check(::setresuid(uid, uid, uid), "cannot become user {} in the sandbox", uid);
}

}  // namespace escrow::sandbox
