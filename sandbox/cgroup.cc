#include "sandbox/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/usage.h"

namespace escrow::sandbox {
namespace {

constexpr std::string_view kPrefix = "escrow-";
constexpr std::string_view kTop = "/sys/fs/cgroup";

std::string text_of(const AbsolutePath& path) {
  return read_file(path, 1 << 20).value_or("");
}

void write_value(const AbsolutePath& path, const auto& value) {
  write_all(open_file(path, O_WRONLY).get(), fmt::format("{}", value), path.str());
}

void make_group(const AbsolutePath& directory) {
  if (::mkdir(directory.c_str(), 0755) < 0 && errno != EEXIST) fail_errno("cannot make {}", directory.str());
}

bool lists(std::string_view words, char separator, std::string_view word) {
  return std::ranges::count(split(trim(words), separator), word) > 0;
}

// pids.max does not count: systemd caps the tasks of every group, generously.
bool sets_limits(const AbsolutePath& group) {
  return std::ranges::any_of(std::array{"memory.max", "memory.high", "cpu.max", "io.max"}, [&](auto name) {
    const std::string value = text_of(group / name);
    return !value.empty() && !value.starts_with("max");
  });
}

// systemd marks the group of a unit with Delegate=yes, since version 251.
bool is_delegated(const AbsolutePath& group) {
  char value = 0;
  return ::getxattr(group.c_str(), "user.delegate", &value, 1) == 1 && value == '1' &&
         ::access(group.c_str(), W_OK) == 0;
}

// In version 2 a group with processes can have no limited children, so they move to a leaf.
AbsolutePath vacated(const AbsolutePath& group) {
  const AbsolutePath leaf = group / "main";
  make_group(leaf);
  const std::string processes = text_of(group / "cgroup.procs");
  for (const std::string_view process : split(processes, '\n')) {
    try {
      if (!process.empty()) write_value(leaf / "cgroup.procs", process);
    } catch (const Error& error) {
      if (error.code() != ESRCH) throw;
    }
  }
  return group;
}

// Left by a supervisor that was killed. The kernel refuses to remove a group that is in use.
void remove_abandoned(const AbsolutePath& parent) {
  for (const std::string& name : list_directory(parent)) {
    const auto owner = name.starts_with(kPrefix) ? parse_number(name.substr(kPrefix.size())) : std::nullopt;
    if (owner && ::kill(static_cast<pid_t>(*owner), 0) < 0 && errno == ESRCH)
      ::rmdir((parent / name).c_str());
  }
}

}  // namespace

Cgroups::~Cgroups() {
  for (const auto& [resource, group] : groups_) ::rmdir(group.directory.c_str());
}

bool Cgroups::limit(Resource resource, uint64_t most) {
  const std::string_view controller = resource == Resource::memory ? "memory" : "pids";
  std::optional<Group> group;
  try {
    const std::optional<Group> parent = find_parent(controller);
    if (!parent || ::access(parent->directory.c_str(), W_OK) < 0) return false;
    if (parent->unified)
      write_value(parent->directory / "cgroup.subtree_control", fmt::format("+{}", controller));
    remove_abandoned(parent->directory);
    // In version 2 both resources share it.
    const AbsolutePath directory = parent->directory / fmt::format("{}{}", kPrefix, ::getpid());
    make_group(directory);
    group = {directory, parent->unified};
    if (resource == Resource::processes) {
      write_value(directory / "pids.max", most);
    } else {
      write_value(directory / (parent->unified ? "memory.max" : "memory.limit_in_bytes"), most);
      const AbsolutePath swap =
          directory / (parent->unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes");
      if (real_path(swap)) write_value(swap, parent->unified ? 0 : most);
    }
    write_value(directory / "cgroup.procs", process_);
    groups_.emplace(resource, *group);
    return true;
  } catch (const Error& error) {
    diagnose("no control group: {}", error.what());
    if (group) ::rmdir(group->directory.c_str());
    return false;
  }
}

std::optional<Cgroups::Group> Cgroups::find_parent(std::string_view controller) {
  const AbsolutePath top(kTop);
  const std::string groups = text_of(AbsolutePath("/proc/self/cgroup"));
  std::optional<AbsolutePath> own;
  for (const std::string_view line : split(groups, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() != 3 || fields[2].find("/..") != std::string_view::npos) continue;
    const std::string path = "." + std::string(fields[2]);
    if (lists(fields[1], ',', controller)) return Group{(top / controller).resolve(path), false};
    if (fields[1].empty()) own = top.resolve(path);
  }
  if (!own || *own == top || !lists(text_of(top / "cgroup.controllers"), ' ', controller))
    return std::nullopt;
  const std::optional<AbsolutePath> parent = find_unified_parent(*own);
  return parent ? std::optional(Group{*parent, true}) : std::nullopt;
}

std::optional<AbsolutePath> Cgroups::find_unified_parent(const AbsolutePath& own) {
  if (scope_) return scope_->directory();
  if (is_delegated(own)) return vacated(own);

  // Any other place is outside escrow's own group, and would shed its limits.
  if (sets_limits(own)) return std::nullopt;
  const bool is_unit = own.name().ends_with(".scope") || own.name().ends_with(".service");
  if (::access("/run/systemd/system", F_OK) < 0 || (!is_unit && is_delegated(own.parent())))
    return own.parent();

  // The scope joins the slice of escrow's own unit if the manager that is asked has that slice. If not, it
  // shares only the user's slice with it.
  const bool is_users_unit = own.str().find("/user@") != std::string::npos;
  const bool keeps_slice = is_users_unit != (::geteuid() == 0);
  const std::string shared = keeps_slice ? ".slice" : fmt::format("user-{}.slice", ::geteuid());
  AbsolutePath above = own.parent();
  for (; !above.name().ends_with(shared) && above.str() != kTop; above = above.parent()) {
    if (sets_limits(above)) return std::nullopt;
  }
  scope_ = std::make_unique<SystemdScope>(process_, keeps_slice && above.str() != kTop ? above.name() : "");
  return vacated(scope_->directory());
}

uint64_t Cgroups::refusals(Resource resource) const {
  const Group& group = groups_.at(resource);
  if (resource == Resource::processes) return table_value(text_of(group.directory / "pids.events"), "max ");
  return table_value(text_of(group.directory / (group.unified ? "memory.events" : "memory.oom_control")),
                     "oom_kill ");
}

}  // namespace escrow::sandbox
