#pragma once

#include <optional>
#include <string>

#include "shim/terminal/pipe_relay.h"
#include "shim/terminal/signals.h"
#include "shim/terminal/terminal_relay.h"
#include "supervisor/job_client.h"

namespace escrow::terminal {

// Makes a job behave as if the user's shell had started it: relays its streams and signals, and stops and
// continues with it.
class JobRelay {
 public:
  // Make it before any thread: it forks, and blocks signals.
  explicit JobRelay(FailureMonitor& monitor);

  // Returns when the job has ended, with the terminal restored. `on_refusal` may be called, on another
  // thread, until `finish_output` returns or the relay is destroyed.
  void run(supervisor::JobClient& job, AcpRelay::OnRefusal on_refusal);

  // Waits for whoever reads the command's output to take the rest. Throws if some was lost.
  void finish_output();

 private:
  void wait(supervisor::JobClient& job);
  void forward(supervisor::JobClient& job, Signals::Signal signal);
  void follow_stop(supervisor::JobClient& job, int signal);
  bool take_keyboard();

  FailureMonitor& monitor_;
  sandbox::Streams streams_;
  Signals signals_;
  std::optional<TerminalRelay> terminal_;
  std::optional<PipeRelay> pipes_;
  bool asked_to_stop_ = false;
};

}  // namespace escrow::terminal
