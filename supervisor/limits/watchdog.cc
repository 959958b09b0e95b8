#include "supervisor/limits/watchdog.h"

#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "base/headroom.h"
#include "fs/overlay/quota.h"
#include "sandbox/usage.h"

namespace escrow::supervisor {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kInterval{250};
constexpr milliseconds kMemoryInterval{50};  // a process can take about 100 MiB in that time
constexpr uint64_t kLargestStep = 16 << 20;
constexpr auto kMemory = sandbox::Cgroups::Resource::memory;
constexpr auto kProcesses = sandbox::Cgroups::Resource::processes;

}  // namespace

Watchdog::Watchdog(const rules::Limits& limits, sandbox::Sandbox& sandbox, sandbox::Sandbox::Mounts& mounts,
                   fs::Overlay& overlay, const AbsolutePath& store, audit::Sink& log, FailureMonitor& monitor,
                   std::function<void()> on_timeout)
    : limits_(limits),
      sandbox_(sandbox),
      overlay_(overlay),
      log_(log),
      on_timeout_(std::move(on_timeout)),
      proc_(mounts.proc.get()),
      disk_(limits.disk, store, mounts.tmp.get(), std::move(mounts.tmp_settings)),
      cgroups_(sandbox.init()) {
  require_usable_descriptor_limit();
  // Moving a process to a group takes the kernel many milliseconds, so the default limit uses none.
  if (limits.memory) cgroups_.limit(kMemory, *limits.memory);
  if (limits.processes != rules::Limits().processes && limits.processes)
    cgroups_.limit(kProcesses, *limits.processes + 1);
  if (limits.processes && !cgroups_.limits(kProcesses)) sandbox.limit_processes(*limits.processes);
  overlay.limit_to({.resize = [this](uint64_t total) { return disk_.resize_store(total); },
                    .on_full = [this] { report_disk(); },
                    .on_too_many =
                        [this] {
                          if (!files_reported_.exchange(true))
                            report(audit::Limit::Resource::files, fs::Quota::kMostEntries);
                        },
                    .step = std::min(disk_.limit() / 64, kLargestStep)});
  thread_ = monitor.start_thread("limits", "The limits could not be kept", [this] { watch(); });
}

Watchdog::~Watchdog() {
  sandbox_.end();
  overlay_.limit_to({});
  {
    const MutexLock lock(mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Watchdog::watch() {
  const milliseconds interval = limits_.memory && !cgroups_.limits(kMemory) ? kMemoryInterval : kInterval;
  Clock::time_point deadline = limits_.time ? Clock::now() + *limits_.time : Clock::time_point::max();
  while (sleep_until(std::min(Clock::now() + interval, deadline))) {
    inspect();
    if (is_past_grace()) sandbox_.kill();
    if (Clock::now() < deadline) continue;
    deadline = Clock::time_point::max();
    on_timeout_();
    report(audit::Limit::Resource::time, limits_.time.value_or(milliseconds()).count());
    stop();
  }
  inspect();
}

void Watchdog::stop() {
  {
    const MutexLock lock(mutex_);
    if (kill_at_) return;
    kill_at_ = Clock::now() + kTerminationGrace;
  }
  sandbox_.terminate_all();
}

// Returns false once the run is over.
bool Watchdog::sleep_until(Clock::time_point time) {
  const MutexLock lock(mutex_);
  while (!closing_ && wake_.wait_until(mutex_, time)) {
  }
  return !closing_;
}

bool Watchdog::is_past_grace() {
  const MutexLock lock(mutex_);
  return kill_at_ && Clock::now() >= *kill_at_;
}

void Watchdog::inspect() {
  if (limits_.memory) inspect_memory(*limits_.memory);
  if (limits_.processes && !processes_reported_) {
    processes_reported_ = cgroups_.limits(kProcesses) ? cgroups_.refusals(kProcesses) > 0
                                                      : sandbox::count_tasks(proc_) >= *limits_.processes;
    if (processes_reported_) report(audit::Limit::Resource::processes, *limits_.processes);
  }
  if (disk_.tmp_is_full()) report_disk();
}

void Watchdog::inspect_memory(uint64_t most) {
  if (cgroups_.limits(kMemory)) {
    for (const uint64_t kills = cgroups_.refusals(kMemory); memory_kills_ < kills; ++memory_kills_)
      report(audit::Limit::Resource::memory, most);
    return;
  }
  sandbox::MemoryUse use;
  for (const bool exact : {false, true}) {
    use = sandbox::measure_memory(proc_, exact);
    if (use.private_bytes + std::max(use.shared_bytes, disk_.tmp_used()) <= most) return;
  }
  if (use.largest && ::syscall(SYS_pidfd_send_signal, use.largest.get(), SIGKILL, nullptr, 0) == 0)
    report(audit::Limit::Resource::memory, most, use.largest_name);
}

void Watchdog::report_disk() {
  if (!disk_reported_.exchange(true)) report(audit::Limit::Resource::disk, disk_.limit());
}

void Watchdog::report(audit::Limit::Resource resource, uint64_t value, std::string_view killed) {
  log_.record(audit::Limit{resource, value, std::string(killed)});
}

}  // namespace escrow::supervisor
