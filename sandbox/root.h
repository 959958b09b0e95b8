#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/path.h"

namespace escrow::sandbox {

// The directories of the view that the sandbox covers with kernel mounts of its own. The view must have them.
inline constexpr std::array<std::string_view, 5> kCoveredDirectories = {"/dev", "/proc", "/run", "/sys",
                                                                        "/tmp"};

// What `escrow rules` names as the source of the view's rules for those directories.
inline constexpr std::string_view kOwnDirectory = "the sandbox's own directory";

// Opens the FUSE device. The kernel wants it opened in the user namespace that mounts it.
Fd open_fuse_device();

// Mounts the view in this mount namespace, without touching it. Requests will carry ids of the caller's
// pid namespace, so call it before leaving the host's.
void mount_view(int device, std::string_view extra_options);

// Adds the kernel mounts and makes the view the root, leaving no way back to the host's. Someone must be
// serving the view. `mounted_back` are paths of the view that stay reachable although they are covered.
// Returns the descriptors of `Sandbox::Mounts`, in order.
std::vector<Fd> enter_view(std::span<const std::string> mounted_back);

// For the mount helper, once the view is the root: mounts back one more path, and takes such a mount away.
void uncover(const AbsolutePath& path, int mount_namespace);
void cover_again(const AbsolutePath& path);

// For the mount helper: a further mount of a view, attached nowhere.
Fd make_detached_view(int device, std::string_view extra_options);

// Makes such a mount the root, in a mount namespace of the caller's own. It shares the sandbox's /proc and
// /sys, and read-only its /dev and /run. Its /tmp and /dev/shm are new, with `tmp_options`.
void enter_other_view(int mount, std::span<const std::string> mounted_back, const std::string& tmp_options);

// Throws unless a /proc can be mounted. For the first process of a pid namespace that will do nothing else.
void try_proc();

}  // namespace escrow::sandbox
