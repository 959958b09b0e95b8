#pragma once

#include <sys/types.h>

#include <functional>
#include <string_view>
#include <vector>

#include "sandbox/channel.h"

namespace escrow::sandbox {

// What the servers of the filesystem and the network need done inside the new namespaces.
struct Setup {
  std::string_view mount_options;  // of the FUSE mount, besides fd, rootmode, user_id and group_id
  std::function<std::vector<Fd>()>
      set_up_network;  // runs in the child; returns descriptors for the supervisor
};

// The life of the supervisor's child, which makes the namespaces and then waits, outside the pid namespace,
// for init. It sends three answers on `calls`: one when it has a user namespace; after the supervisor has
// mapped that and replied, one with the FUSE device and the network's descriptors; and one with init's id.
// `argv` is main's; it and the environment are erased.
[[noreturn]] void run_namespaces(char** argv, const Setup& setup, const Channel& calls);

// The supervisor's side of the first exchange.
void map_child_identity(pid_t child, const Channel& calls);

// Runs `step` as the first process of namespaces like a sandbox's, and throws what it threw. Forks.
void try_in_namespaces(const std::function<void(int fuse_device)>& step, bool with_device = false);

// Says what to do when the kernel refuses a user namespace, or the rights in it.
[[noreturn]] void fail_without_namespaces(const std::exception& cause);

}  // namespace escrow::sandbox
