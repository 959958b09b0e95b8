#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>
#include <thread>

#include "audit/sink.h"
#include "base/failure_monitor.h"
#include "base/mutex.h"
#include "fs/overlay/overlay.h"
#include "netproxy/model/watcher.h"
#include "secrets/credentials.h"
#include "session/session.h"

namespace escrow::supervisor {

// Numbers a run's turns and steps, and makes their checkpoints and events. A checkpoint that cannot be made,
// as on a full disk, is left out, and the run goes on. Safe from any thread.
class TurnRecorder {
 public:
  // The references must outlive it.
  TurnRecorder(const session::Session& session, const secrets::Credentials& credentials, audit::Sink& log,
               FailureMonitor& monitor)
      : session_(session), credentials_(credentials), log_(log), monitor_(monitor) {}
  ~TurnRecorder();

  // A run with a command begins a turn, which its first prompt then takes. Returns that turn, or 0.
  uint32_t begin_run(fs::Overlay& overlay, bool has_command);

  // For a `netproxy::ModelWatcher`.
  void on_request(const netproxy::Purpose& purpose, const netproxy::ModelWatcher::Origin& origin);

  // The person has rewound or discarded. Unless the agent goes on with its turn, that is no part of it.
  void interrupt() { is_interrupted_ = true; }

  void end_run();

 private:
  void begin_turn(uint32_t turn, std::string_view prompt) REQUIRES(mutex_);
  void end_step() REQUIRES(mutex_);
  void thin_in_background() REQUIRES(mutex_);

  const session::Session& session_;
  const secrets::Credentials& credentials_;
  audit::Sink& log_;
  FailureMonitor& monitor_;
  std::atomic<bool> is_interrupted_ = false;
  std::atomic<bool> is_thinning_ = false;

  Mutex mutex_;
  fs::Overlay* overlay_ GUARDED_BY(mutex_) = nullptr;
  uint32_t turn_ GUARDED_BY(mutex_) = 0;  // the session's latest
  uint32_t steps_ GUARDED_BY(mutex_) = 0;
  bool is_in_turn_ GUARDED_BY(mutex_) = false;  // `turn_` began in this run
  bool has_prompt_ GUARDED_BY(mutex_) = false;
  std::thread thinner_ GUARDED_BY(mutex_);
};

}  // namespace escrow::supervisor
