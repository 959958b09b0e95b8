#include "sandbox/mount_helper.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/at_exit.h"
#include "base/error.h"
#include "base/process.h"
#include "sandbox/channel.h"
#include "sandbox/identity.h"

namespace escrow::sandbox {

std::vector<Fd> run_mount_helper(const Namespaces& namespaces, const MountStep& on_host,
                                 const MountStep& inside, int kept) {
  const uid_t uid = ::geteuid();
  const gid_t gid = ::getegid();
  std::pair<Channel, Channel> ends = Channel::make_pair();
  const pid_t child = check(::fork(), "cannot start a process");
  if (child == 0) {
    try {
      // With a copy of the FUSE device it would wait for ever on a supervisor that has been killed.
      close_descriptors_except({namespaces.user.get(), namespaces.mount.get(), ends.second.fd(), kept});
      check(::setns(namespaces.user.get(), CLONE_NEWUSER), "cannot join the sandbox's user namespace");
      Message answer;
      if (on_host) on_host(answer.fds);
      assume_identity(uid, gid);
      ::prctl(PR_SET_DUMPABLE, 0);  // its memory is a copy of the supervisor's, with the credentials
      check(::setns(namespaces.mount.get(), CLONE_NEWNS), "cannot join the sandbox's mount namespace");
      inside(answer.fds);
      ends.second.send(answer);
    } catch (const std::exception& error) {
      ends.second.send_if_open(failure_message(error));
    }
    ::_exit(0);
  }
  const AtExit reap([child] { uninterrupted([&] { return ::waitpid(child, nullptr, 0); }); });
  ends.second = {};
  return ends.first.receive_answer().fds;
}

}  // namespace escrow::sandbox
