#include "sandbox/confinement.h"

#include <linux/capability.h>
#include <linux/net.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <initializer_list>

#include "base/error.h"
#include "base/handle.h"
#include "sandbox/exec_monitor.h"

namespace escrow::sandbox {
namespace {

// SETFCAP lets root map itself in a nested user namespace, which bubblewrap does.
constexpr uint32_t kRootCapabilities = 1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER |
                                       1U << CAP_FSETID | 1U << CAP_KILL | 1U << CAP_SETGID |
                                       1U << CAP_SETUID | 1U << CAP_SETFCAP;

void check_seccomp(int result) {
  if (result < 0) throw system_failure(-result, "cannot install the seccomp filter");
}

class Filter {
 public:
  Filter() : context_(seccomp_init(SCMP_ACT_ALLOW)) {
    if (!context_) check_seccomp(-ENOMEM);
    check_seccomp(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)));
    if (seccomp_arch_native() == SCMP_ARCH_X86_64)
      check_seccomp(seccomp_arch_add(context_.get(), SCMP_ARCH_X86));
  }

  void refuse(int error, int call, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    check_seccomp(seccomp_rule_add_array(context_.get(), SCMP_ACT_ERRNO(error), call, conditions.size(),
                                         conditions.begin()));
  }

  void install() { check_seccomp(seccomp_load(context_.get())); }

 private:
  Handle<void, seccomp_release> context_;
};

}  // namespace

void filter_system_calls() {
  Filter filter;

  // Typing into a terminal. The kernel ignores the upper half of the request, so the filter must too.
  for (const scmp_datum_t request : {TIOCSTI, TIOCLINUX}) {
    filter.refuse(EPERM, SCMP_SYS(ioctl), {{1, SCMP_CMP_MASKED_EQ, 0xffffffff, request}});
  }

  // A network namespace does not contain every family: vsock reaches the hypervisor from anywhere.
  filter.refuse(EAFNOSUPPORT, SCMP_SYS(socket), {{0, SCMP_CMP_GT, AF_NETLINK}});
  for (scmp_datum_t family = AF_INET + 1; family < AF_NETLINK; ++family) {
    if (family != AF_INET6) filter.refuse(EAFNOSUPPORT, SCMP_SYS(socket), {{0, SCMP_CMP_EQ, family}});
  }
  // The old 32-bit way to make a socket keeps the family in memory, where a filter cannot look.
  filter.refuse(EAFNOSUPPORT, SCMP_SYS(socketcall), {{0, SCMP_CMP_EQ, SYS_SOCKET}});

  // The user's keyrings have no namespace, and io_uring acts without passing this filter.
  // ENOSYS makes programs fall back as on a kernel built without them.
  for (const int call : {SCMP_SYS(add_key), SCMP_SYS(keyctl), SCMP_SYS(request_key), SCMP_SYS(io_uring_setup),
                         SCMP_SYS(io_uring_enter), SCMP_SYS(io_uring_register)}) {
    filter.refuse(ENOSYS, call);
  }
  for (const int call : {SCMP_SYS(bpf), SCMP_SYS(perf_event_open), SCMP_SYS(userfaultfd), SCMP_SYS(syslog),
                         SCMP_SYS(open_by_handle_at), SCMP_SYS(init_module), SCMP_SYS(finit_module),
                         SCMP_SYS(delete_module), SCMP_SYS(kexec_load), SCMP_SYS(kexec_file_load)}) {
    filter.refuse(EPERM, call);
  }

  check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "cannot set no_new_privs");
  filter.install();
}

void limit_processes(unsigned most) {
  constexpr rlim_t kOwnTasks = 2 + ExecMonitor::kThreads;  // init, and its parent
  rlimit limit = {};
  check(::getrlimit(RLIMIT_NPROC, &limit), "cannot read the limit on processes");
  for (rlim_t* each : {&limit.rlim_cur, &limit.rlim_max}) *each = std::min(*each, most + kOwnTasks);
  check(::setrlimit(RLIMIT_NPROC, &limit), "cannot limit the number of processes");
}

void drop_capabilities() {
  const uint32_t kept = ::geteuid() == 0 ? kRootCapabilities : 0;
  for (int capability = 0; ::prctl(PR_CAPBSET_READ, capability) >= 0; ++capability) {
    if (capability < 32 && (kept >> capability & 1)) continue;
    check(::prctl(PR_CAPBSET_DROP, capability), "cannot drop capability {}", capability);
  }
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets = {{{kept, kept, 0}, {0, 0, 0}}};
  check(::syscall(SYS_capset, &header, sets.data()), "cannot drop capabilities");
}

}  // namespace escrow::sandbox
