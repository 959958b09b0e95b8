#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fd.h"
#include "fs/overlay/records.h"

// What the kernel holds and caches of a mounted overlay. None of it is journaled, and all of it ends with
// the mount.
namespace escrow::fs {

struct KernelInode {
  uint64_t number = 0;   // its `st_ino`, once `InodeNumbers` has given it one
  uint64_t lookups = 0;  // references that the kernel holds
  uint32_t opens = 0;
  uint32_t writers = 0;            // those of the opens that may write
  bool replaced = false;           // it lost its names behind the kernel's back, so a lookup must be repeated
  bool rewritten = false;          // its bytes changed behind the kernel's back, since it was last opened
  bool bytes_cached = false;       // the page cache may hold some of its bytes
  bool name_cached = false;        // its dentry and attributes stay cached until they are invalidated
  bool linkable = false;           // it was made by O_TMPFILE, and has had no name yet
  uint64_t cached_version = 0;     // of the host's file whose bytes the page cache may hold
  std::shared_ptr<const Fd> file;  // its bytes, while it is open
  Fd masked;                       // what the command reads instead, if those are the host's and masked
};

struct KernelDirectory {
  // While it is being listed: the names that it may have, by their offsets in the listing.
  std::optional<std::map<uint64_t, std::string>> listing;

  int watch = -1;       // the inotify watch on the host's directory
  bool is_own = false;  // the kernel was told of it while nothing of the host's showed through
  std::set<std::string, std::less<>> missed;  // names for which the kernel may hold a negative dentry
};

// What the kernel may have cached and must forget: a name in the directory `node`, or without one the node's
// attributes and data.
struct Invalidation {
  NodeId node = kNoNode;
  std::string name;
};

struct Node;

// What a server does when the overlay has changed beneath its mount.
struct MountHooks {
  // With the mutex held: the directory shows another of the host's than before, or none.
  std::function<void(Node& directory)> rewatch;

  // Without the mutex. Returns when the kernel has forgotten.
  std::function<void(const std::vector<Invalidation>&)> invalidate;

  // For file events, with the mutex held; either may be empty. The first takes in what the host has done, so
  // that a commit's writes are seen while the staged files still cover them. The second precedes a change to
  // what a name shows.
  std::function<void()> catch_up;
  std::function<void(const Node& directory, const std::string& name)> changing;
};

}  // namespace escrow::fs
