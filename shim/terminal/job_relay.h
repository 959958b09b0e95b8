#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/sandbox.h"
#include "shim/terminal/pipe_relay.h"
#include "shim/terminal/signals.h"
#include "shim/terminal/terminal_relay.h"

namespace escrow::terminal {

// Makes the command behave as if the user's shell had started it: relays its streams and signals, and stops
// and continues with it.
class Job {
 public:
  struct Outcome {
    int exit_code;
    int signal;  // that killed the command, or 0
  };

  // Make it before any thread: it forks, and blocks signals.
  Job(sandbox::Sandbox& sandbox, FailureMonitor& monitor);
  ~Job() { end(); }

  // Returns when the command and all else inside have ended, with the terminal restored.
  // Sets `started` once the command has, whatever happens afterwards.
  // `on_refusal` may be called, on another thread, until `end` has returned.
  Outcome run(const sandbox::Command& command, AcpRelay::OnRefusal on_refusal, bool& started);

  // Ends whatever is left inside, and the relay of its pipes.
  void end();

  // Waits for whoever reads the command's output to take the rest. Throws if some was lost.
  void finish_output();

  // Brings a line to the person's notice, without drawing over the command's screen. Safe from any thread.
  void announce(std::string line);

 private:
  Outcome wait();
  void forward(Signals::Signal signal);
  void follow_stop(int signal);
  void resume();
  void pass_on_news();

  sandbox::Sandbox& sandbox_;
  FailureMonitor& monitor_;
  std::array<sandbox::Stream, 3> streams_;
  Signals signals_;
  std::optional<TerminalRelay> terminal_;
  std::optional<PipeRelay> pipes_;
  bool asked_to_stop_ = false;

  Fd has_news_;  // only with a terminal
  std::mutex news_mutex_;
  std::vector<std::string> news_;
};

}  // namespace escrow::terminal
