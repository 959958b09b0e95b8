#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>

#include "base/path.h"

namespace escrow::sandbox {

// A control group that caps one resource, and is removed with this object. It never lets a process out of
// the limits that escrow itself runs under.
class Cgroup {
 public:
  enum class Resource { memory, processes };

  // Puts `process` and its future children in a new group. Null if this user can have none.
  static std::unique_ptr<Cgroup> make(Resource resource, uint64_t most, pid_t process);
  static bool available(Resource resource);

  // The group must be empty by now.
  ~Cgroup();

  // How often the kernel has killed a process, or refused to start one.
  uint64_t refusals() const;

 private:
  Cgroup(Resource resource, AbsolutePath directory, bool unified)
      : resource_(resource), directory_(std::move(directory)), unified_(unified) {}
  void write(std::string_view name, uint64_t value) const;

  const Resource resource_;
  const AbsolutePath directory_;
  const bool unified_;
};

}  // namespace escrow::sandbox
