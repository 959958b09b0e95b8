#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/fd.h"
#include "fs/overlay/records.h"

// What the kernel holds and caches of a mounted overlay. None of it is journaled, and all of it ends with
// the mount.
namespace escrow::fs {

struct KernelInode {
  uint64_t lookups = 0;  // references that the kernel holds
  uint32_t opens = 0;
  bool bytes_cached = false;       // the page cache may hold some of its bytes
  bool name_cached = false;        // its dentry and attributes stay cached until they are invalidated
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

}  // namespace escrow::fs
