#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "base/path.h"
#include "sandbox/systemd_scope.h"

namespace escrow::sandbox {

// The control groups of one process and its future children, which are removed with this object. They never
// let a process out of the limits that escrow itself runs under. Under systemd they are made only in a
// delegated unit: escrow's own if it is one, or else a new scope.
class Cgroups {
 public:
  enum class Resource { memory, processes };

  explicit Cgroups(pid_t process) : process_(process) {}

  // The groups must be empty by now.
  ~Cgroups();

  // Returns false if this user can have no group for it.
  bool limit(Resource resource, uint64_t most);
  bool limits(Resource resource) const { return groups_.contains(resource); }

  // How often the kernel has killed a process, or refused to start one.
  uint64_t refusals(Resource resource) const;

 private:
  struct Group {
    AbsolutePath directory;
    bool unified;  // version 2
  };

  std::optional<Group> find_parent(std::string_view controller);
  std::optional<AbsolutePath> find_unified_parent(const AbsolutePath& own);

  const pid_t process_;
  std::unique_ptr<SystemdScope> scope_;
  std::map<Resource, Group> groups_;
};

}  // namespace escrow::sandbox
