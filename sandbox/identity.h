#pragma once

#include <sys/types.h>

namespace escrow::sandbox {

// Gives the new user namespace of `process` its one user and group, which have the caller's numbers inside.
// On the host they are the caller's too, except that root becomes an id that owns nothing: real root could
// write /proc/sys with no capability at all. Called by the supervisor.
void map_identity(pid_t process);

// Maps the caller's own user and group into the user namespace that its child `process` has just made.
// They keep their numbers, except for root's: programs read /proc/self/uid_map to learn whether root is the
// host's, so it must not say "0 0". Root gets an unused number here, and then calls `regain_root`.
void map_nested_identity(pid_t process);

// Moves the caller into a further user namespace, where it is user 0 and group `gid`.
void regain_root(gid_t gid);

// Makes the calling process that user and group. Called inside, once they are mapped.
void assume_identity(uid_t uid, gid_t gid);

}  // namespace escrow::sandbox
