#include "sandbox/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/usage.h"

namespace escrow::sandbox {
namespace {

using Resource = Cgroup::Resource;

constexpr std::string_view kPrefix = "escrow-";

struct Parent {
  AbsolutePath directory;
  bool unified;
};

std::string text_of(const AbsolutePath& path) {
  return read_file(path, 1 << 16).value_or("");
}

bool lists(std::string_view words, char separator, std::string_view word) {
  return std::ranges::count(split(trim(words), separator), word) > 0;
}

// In the unified hierarchy a group with processes can have no limited children, so ours must be a sibling,
// which would shed whatever limits our own group sets. systemd caps the tasks of every group, generously.
bool sets_limits(const AbsolutePath& group) {
  return std::ranges::any_of(std::array{"memory.max", "memory.high", "cpu.max", "io.max"}, [&](auto name) {
    const std::string value = text_of(group / name);
    return !value.empty() && !value.starts_with("max");
  });
}

std::optional<Parent> find_parent(Resource resource) {
  const AbsolutePath top("/sys/fs/cgroup");
  const std::string_view controller = resource == Resource::memory ? "memory" : "pids";
  const std::string groups = text_of(AbsolutePath("/proc/self/cgroup"));
  std::optional<Parent> parent;
  for (const std::string_view line : split(groups, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() != 3 || fields[2].find("/..") != std::string_view::npos) continue;
    const std::string path = "." + std::string(fields[2]);
    if (lists(fields[1], ',', controller)) {
      parent = {(top / controller).resolve(path), false};
      break;
    }
    const AbsolutePath own = top.resolve(path);
    if (fields[1].empty() && own != top && !sets_limits(own) &&
        lists(text_of(own.parent() / "cgroup.subtree_control"), ' ', controller)) {
      parent = {own.parent(), true};
    }
  }
  return parent && ::access(parent->directory.c_str(), W_OK) == 0 ? parent : std::nullopt;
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

std::unique_ptr<Cgroup> Cgroup::make(Resource resource, uint64_t most, pid_t process) {
  try {
    const std::optional<Parent> parent = find_parent(resource);
    if (!parent) return nullptr;
    remove_abandoned(parent->directory);
    // In the unified hierarchy both resources share it.
    const AbsolutePath directory = parent->directory / fmt::format("{}{}", kPrefix, ::getpid());
    if (::mkdir(directory.c_str(), 0755) < 0 && errno != EEXIST)
      fail_errno("cannot make {}", directory.str());
    std::unique_ptr<Cgroup> group(new Cgroup(resource, directory, parent->unified));
    if (resource == Resource::processes) {
      group->write("pids.max", most);
    } else {
      group->write(parent->unified ? "memory.max" : "memory.limit_in_bytes", most);
      const std::string_view swap = parent->unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
      if (real_path(directory / swap)) group->write(swap, parent->unified ? 0 : most);
    }
    group->write("cgroup.procs", process);
    return group;
  } catch (const Error& error) {
    diagnose("no control group: {}", error.what());
    return nullptr;
  }
}

bool Cgroup::available(Resource resource) {
  return find_parent(resource).has_value();
}

Cgroup::~Cgroup() {
  ::rmdir(directory_.c_str());
}

uint64_t Cgroup::refusals() const {
  if (resource_ == Resource::processes) return table_value(text_of(directory_ / "pids.events"), "max ");
  return table_value(text_of(directory_ / (unified_ ? "memory.events" : "memory.oom_control")), "oom_kill ");
}

void Cgroup::write(std::string_view name, uint64_t value) const {
  const AbsolutePath path = directory_ / name;
  write_all(open_file(path, O_WRONLY).get(), std::to_string(value), path.str());
}

}  // namespace escrow::sandbox
