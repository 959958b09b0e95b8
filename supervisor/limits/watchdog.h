#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <string_view>
#include <thread>

#include "audit/sink.h"
#include "base/failure_monitor.h"
#include "base/mutex.h"
#include "fs/overlay/overlay.h"
#include "rules/limits.h"
#include "sandbox/cgroup.h"
#include "sandbox/sandbox.h"
#include "supervisor/limits/disk_quota.h"

namespace escrow::supervisor {

// From SIGTERM to SIGKILL.
inline constexpr std::chrono::milliseconds kTerminationGrace{2500};

// Enforces a sandbox's limits, and logs each that it reaches. docs/policy.md says how each is enforced.
class Watchdog {
 public:
  // Make it once the root is built and before the command starts: the clock runs from here.
  // `mounts` must outlive it. `on_timeout` is called just before it stops the sandbox for the time limit.
  Watchdog(const rules::Limits& limits, sandbox::Sandbox& sandbox, sandbox::Sandbox::Mounts& mounts,
           fs::Overlay& overlay, const AbsolutePath& store, audit::Sink& log, FailureMonitor& monitor,
           std::function<void()> on_timeout);

  // Ends the sandbox, and checks the limits once more.
  ~Watchdog();

  // Sends SIGTERM to every process, and kills the sandbox if it outlasts `kTerminationGrace`. Safe from any
  // thread.
  void stop();

  uint64_t disk_limit() const { return disk_.limit(); }

 private:
  using Clock = std::chrono::steady_clock;

  void watch();
  bool sleep_until(Clock::time_point time);
  bool is_past_grace();
  void inspect();
  void inspect_memory(uint64_t most);
  void report_disk();
  void report(audit::Limit::Resource resource, uint64_t value, std::string_view killed = {});

  const rules::Limits limits_;
  sandbox::Sandbox& sandbox_;
  fs::Overlay& overlay_;
  audit::Sink& log_;
  const std::function<void()> on_timeout_;
  const int proc_;
  DiskQuota disk_;
  sandbox::Cgroups cgroups_;

  uint64_t memory_kills_ = 0;
  bool processes_reported_ = false;
  std::atomic<bool> disk_reported_ = false;
  std::atomic<bool> files_reported_ = false;

  Mutex mutex_;
  ConditionVariable wake_;
  bool closing_ GUARDED_BY(mutex_) = false;
  std::optional<Clock::time_point> kill_at_ GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace escrow::supervisor
