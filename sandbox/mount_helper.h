#pragma once

#include <functional>
#include <vector>

#include "base/fd.h"

namespace escrow::sandbox {

struct Namespaces {
  Fd user;
  Fd mount;
};

// No process inside may change the sandbox's mounts, but the supervisor owns its user namespace. This forks a
// child that joins `namespaces` with every capability, outside the pid namespace, where no command can see
// it. The child runs `on_host`, which still has the host's files, and then `inside`. Returns the descriptors
// that they add, and throws what they throw. Safe from any thread, provided the two take no lock. Of the
// caller's descriptors they have only `kept`.
using MountStep = std::function<void(std::vector<Fd>& results)>;
std::vector<Fd> run_mount_helper(const Namespaces& namespaces, const MountStep& on_host,
                                 const MountStep& inside, int kept = -1);

}  // namespace escrow::sandbox
