#include "shim/doctor/checks.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "base/digest.h"
#include "base/file.h"
#include "base/late_library.h"
#include "base/pipe.h"
#include "base/text.h"
#include "fs/fuse/server.h"
#include "fs/git/library.h"
#include "netproxy/capture/capture.h"
#include "sandbox/cgroup.h"
#include "sandbox/confinement.h"
#include "sandbox/exec_monitor.h"
#include "sandbox/namespaces.h"
#include "sandbox/root.h"
#include "session/places.h"

namespace escrow::doctor {
namespace {

using Status = Finding::Status;

constexpr uint64_t kEnoughWatches = 30000;

void try_kernel() {
  utsname system = {};
  check(::uname(&system), "cannot learn the kernel's version");
  if (::strverscmp(system.release, "5.14") < 0)
    fail("this is Linux {}; upgrade to 5.14 or later", system.release);
}

void try_mount() {
  sandbox::try_in_namespaces([](int device) { sandbox::mount_view(device, fs::kMountOptions); }, true);
}

// A directory in escrow's state, for as long as the object lives.
class TrialDirectory {
 public:
  TrialDirectory() {
    try {
      make_directories(path / "workspace");
    } catch (const Error& error) {
      fail("{}. Make it writable, or set XDG_STATE_HOME to a directory that is", error.what());
    }
  }
  TrialDirectory(const TrialDirectory&) = delete;
  ~TrialDirectory() {
    try {
      remove_tree(path);
    } catch (const Error&) {
      // It holds nothing of the user's.
    }
  }

  const AbsolutePath path = session::state_directory() / ("doctor-" + hex(random_bytes(6)));
};

// Without the user's own policy, which `escrow rules` checks.
void try_run() {
  const TrialDirectory trial;
  const AbsolutePath binary = session::own_binary();
  const AbsolutePath workspace = trial.path / "workspace";
  Pipe output = make_pipe();
  const pid_t child = check(::fork(), "cannot start a process");
  if (child == 0) {
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(output.write_end.get(), stream);
    for (const char* name : {"XDG_STATE_HOME", "XDG_CONFIG_HOME"}) ::setenv(name, trial.path.c_str(), 1);
    ::execl(binary.c_str(), "escrow", "run", "-q", "--workspace", workspace.c_str(), "--", "/bin/sh", "-c",
            "echo works >file && cat file", nullptr);
    ::_exit(127);
  }
  output.write_end.reset();
  const std::string said = read_all(output.read_end.get(), 1 << 16, "a trial run's output");
  uninterrupted([&] { return ::waitpid(child, nullptr, 0); });
  // A warning may come first, about something that has a check of its own.
  if (!said.ends_with("works\n")) fail("{}", said.empty() ? "it printed nothing" : trim(said));
  if (real_path(workspace / "file")) fail("its write reached the workspace; do not use this build");
}

void try_cgroups() {
  Pipe lifeline = make_pipe();
  const pid_t child = check(::fork(), "cannot start a process");
  if (child == 0) {
    lifeline.write_end.reset();
    char nothing = 0;
    ::_exit(::read(lifeline.read_end.get(), &nothing, 1) == 0 ? 0 : 1);
  }
  sandbox::Cgroups cgroups(child);
  const bool is_limited = cgroups.limit(sandbox::Cgroups::Resource::memory, 1 << 30);
  ::kill(child, SIGKILL);
  uninterrupted([&] { return ::waitpid(child, nullptr, 0); });
  if (is_limited) return;
  fail(
      "none can be had, so --max-memory is kept by sampling. For an exact limit, start escrow in a login "
      "session of systemd's, or in a unit with Delegate=yes");
}

void try_exec_monitor() {
  if (!sandbox::pause_execs()) {
    fail("{}. The log will lack the programs that are started, and rules for commands are refused. {}",
         sandbox::kListenerTaken, sandbox::kListenerRemedy);
  }
}

void try_libraries() {
  find_in_library(kLibarchive, "archive_version_number");
  find_in_library(kLibidn2, "idn2_check_version");
  find_in_library(kVectorscan, "hs_version");
  fs::find_in_libgit2("git_libgit2_version");
}

void try_watches() {
  const auto setting = read_file(AbsolutePath("/proc/sys/fs/inotify/max_user_watches"), 64).value_or("");
  if (parse_number(trim(setting)).value_or(0) >= kEnoughWatches) return;
  fail("there are few, which slows large trees; run `sudo sysctl fs.inotify.max_user_watches=524288`");
}

}  // namespace

std::vector<Finding> examine() {
  std::vector<Finding> findings;
  const auto attempt = [&](std::string_view name, bool possible, const std::function<void()>& trial,
                           Status otherwise = Status::failed) {
    Finding& finding = findings.emplace_back(name, possible ? Status::ok : Status::skipped);
    try {
      if (possible) trial();
    } catch (const Error& error) {
      finding = {name, otherwise, error.what()};
    }
    return finding.status == Status::ok;
  };
  const auto inside = [](auto step) { return [=] { sandbox::try_in_namespaces([=](int) { step(); }); }; };

  attempt("kernel", true, try_kernel);
  const bool device = attempt("fuse device", true, sandbox::open_fuse_device);
  const bool namespaces = attempt("user namespaces", true, inside([] {}));
  attempt("fuse mount", device && namespaces, try_mount);
  attempt("private /proc", namespaces, inside(sandbox::try_proc));
  attempt("netfilter", namespaces, inside(netproxy::set_up_capture));
  attempt("seccomp", namespaces, inside(sandbox::filter_system_calls));
  attempt("state directory", true, [] { const TrialDirectory made; });
  attempt("whole run", std::ranges::count(findings, Status::ok, &Finding::status) == std::ssize(findings),
          try_run);
  attempt("libraries", true, try_libraries);
  attempt("seccomp listener", namespaces, inside(try_exec_monitor), Status::note);
  attempt("control groups", true, try_cgroups, Status::note);
  attempt("inotify watches", true, try_watches, Status::note);
  return findings;
}

std::string apparmor_profile() {
  std::string path;
  const AbsolutePath binary = session::own_binary();
  for (const char c : binary.str()) {
    if (std::string_view("\"\\*?[]{}^@").find(c) != std::string_view::npos) path += '\\';
    path += c;
  }
  return fmt::format(
      "# Lets escrow make the user namespaces of its sandbox. It restricts nothing.\n"
      "abi <abi/4.0>,\n"
      "include <tunables/global>\n\n"
      "profile escrow \"{}\" flags=(unconfined) {{\n"
      "  userns,\n"
      "  include if exists <local/escrow>\n"
      "}}\n",
      path);
}

}  // namespace escrow::doctor
