#pragma once

#include <sys/types.h>

#include <functional>

#include "sandbox/channel.h"

namespace escrow::sandbox {

// The life of the supervisor's child, which makes the namespaces and then waits, outside the pid namespace,
// for init. It speaks first on `calls`: an answer once it has a user namespace, and, after the supervisor has
// mapped that and answered, another with the FUSE device and the capture's descriptors, and a last one with
// init's id. `argv` is main's; it and the environment are erased.
[[noreturn]] void run_namespaces(char** argv, const Channel& calls, const Channel& news);

// The supervisor's side of the first exchange: maps the child's user.
void admit(pid_t child, const Channel& calls);

// Runs `step` as the first process of namespaces like a sandbox's, and throws what it threw. Forks.
void try_in_namespaces(const std::function<void(int fuse_device)>& step, bool with_device = false);

// Says what to do when the kernel refuses a user namespace, or the rights in it.
[[noreturn]] void fail_without_namespaces(const std::exception& cause);

}  // namespace escrow::sandbox
