#pragma once

#include <chrono>
#include <optional>

#include "approvals/service.h"
#include "audit/log_writer.h"
#include "fs/fuse/server.h"
#include "fs/overlay/overlay.h"
#include "netproxy/proxy.h"
#include "session/control.h"
#include "supervisor/job_table.h"
#include "supervisor/limits/watchdog.h"

namespace escrow::supervisor {

// The parts of a running session, for the handlers of its control socket. They outlive every handler.
struct LiveSession {
  const session::Plan& plan;
  const session::Session& session;
  const session::Lock& lock;
  audit::LogWriter& log;
  fs::Overlay& overlay;
  fs::Server& server;
  netproxy::Proxy& proxy;
  approvals::Service& approvals;
  sandbox::Sandbox& sandbox;
  const sandbox::Sandbox::Mounts& mounts;
  JobTable& jobs;
  Watchdog& watchdog;
  FailureMonitor& monitor;
  std::optional<std::chrono::milliseconds> idle;  // the session ends after so long without a job
  int end_notice;                                 // readable once the session has ended and is unlocked

  // Ends the session: SIGTERM to every process, and SIGKILL after a grace. Does not wait.
  void stop(EndedBy reason) const {
    jobs.close(reason);
    watchdog.stop();
  }
};

// Completes the reply to a side job. If that was the last, and the session ends with it, adds `end_notice`.
session::ControlReply end_side_job(const LiveSession& live, session::ControlReply reply);

// The calls that the supervisor answers itself. `live` must outlive them.
session::ControlHandlers supervisor_calls(const LiveSession& live);

}  // namespace escrow::supervisor
