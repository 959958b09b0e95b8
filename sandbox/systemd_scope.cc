#include "sandbox/systemd_scope.h"

#include <sys/wait.h>

#include <chrono>
#include <thread>

#include "base/file.h"
#include "base/pipe.h"
#include "base/process.h"
#include "base/spawn.h"
#include "base/text.h"

namespace escrow::sandbox {
namespace {

constexpr std::chrono::seconds kLongestScopeStart{10};

// Empty unless the process is in the unit's own group.
std::string group_in_unit(pid_t process, const std::string& unit) {
  const std::string groups =
      read_file(AbsolutePath(fmt::format("/proc/{}/cgroup", process)), 1 << 16).value_or("");
  for (const std::string_view line : split(groups, '\n')) {
    if (line.starts_with("0::") && line.ends_with("/" + unit)) return std::string(line.substr(3));
  }
  return "";
}

}  // namespace

SystemdScope::SystemdScope(pid_t process, std::string_view slice) {
  Pipe lifeline = make_pipe();
  holder_ = check(::fork(), "cannot start a process");
  if (holder_ == 0) {
    ::setsid();
    close_descriptors_except({lifeline.read_end.get()});
    char nothing = 0;
    ::_exit(::read(lifeline.read_end.get(), &nothing, 1) == 0 ? 0 : 1);
  }
  lifeline_ = std::move(lifeline.write_end);
  try {
    start(process, slice);
  } catch (const Error&) {
    release();
    throw;
  }
}

void SystemdScope::start(pid_t process, std::string_view slice) {
  const std::string unit = fmt::format("escrow-{}.scope", holder_);
  const std::string call = fmt::format(
      "busctl {} --timeout={} call org.freedesktop.systemd1 /org/freedesktop/systemd1 "
      "org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv)) {} fail "
      "{} PIDs au 2 {} {} Delegate b true CollectMode s inactive-or-failed {}0",
      ::geteuid() == 0 ? "--system" : "--user", kLongestScopeStart.count(), unit, slice.empty() ? 3 : 4,
      holder_, process, slice.empty() ? "" : fmt::format("Slice s {} ", slice));
  const std::vector<std::string_view> words = split(call, ' ');
  if (!run_program({words.begin(), words.end()}, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}))
    fail("systemd did not take the request for a scope");

  // The call only queues a job.
  const auto deadline = std::chrono::steady_clock::now() + kLongestScopeStart;
  while (group_in_unit(holder_, unit).empty() || group_in_unit(process, unit).empty()) {
    if (std::chrono::steady_clock::now() > deadline) fail("systemd did not start the scope {}", unit);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  directory_ = AbsolutePath("/sys/fs/cgroup" + group_in_unit(holder_, unit));
}

void SystemdScope::release() {
  lifeline_.reset();
  uninterrupted([&] { return ::waitpid(holder_, nullptr, 0); });
}

}  // namespace escrow::sandbox
