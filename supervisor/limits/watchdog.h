#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>

#include "audit/sink.h"
#include "base/failure_monitor.h"
#include "fs/overlay/overlay.h"
#include "rules/limits.h"
#include "sandbox/cgroup.h"
#include "sandbox/sandbox.h"
#include "supervisor/limits/disk_share.h"

namespace escrow::supervisor {

// Holds a sandbox to its limits, and logs each that it reaches. docs/policy.md says how each is enforced.
class Watchdog {
 public:
  // Make it once the root is built and before the command starts: the clock runs from here.
  Watchdog(const rules::Limits& limits, sandbox::Sandbox& sandbox, sandbox::Sandbox::Gauges gauges,
           fs::Overlay& overlay, const AbsolutePath& store, audit::Sink& log, FailureMonitor& monitor);

  // Ends the sandbox, and takes a last look.
  ~Watchdog();

  bool timed_out() const { return timed_out_; }

 private:
  using Clock = std::chrono::steady_clock;

  void watch();
  bool sleep_until(Clock::time_point time);
  void inspect();
  void inspect_memory(uint64_t most);
  void report_disk();
  void report(audit::Limit::Resource resource, uint64_t value, std::string_view killed = {});

  const rules::Limits limits_;
  sandbox::Sandbox& sandbox_;
  fs::Overlay& overlay_;
  audit::Sink& log_;
  const Fd proc_;
  DiskShare disk_;
  std::unique_ptr<sandbox::Cgroup> memory_group_;
  std::unique_ptr<sandbox::Cgroup> process_group_;

  uint64_t memory_kills_ = 0;
  bool processes_reported_ = false;
  std::atomic<bool> disk_reported_ = false;
  std::atomic<bool> files_reported_ = false;
  std::atomic<bool> timed_out_ = false;

  std::mutex mutex_;
  std::condition_variable wake_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace escrow::supervisor
