#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "base/failure_monitor.h"
#include "base/fd.h"
#include "shim/terminal/acp_relay.h"
#include "shim/terminal/standard_input.h"

namespace escrow::terminal {

// Writes everything, waiting even if `fd` is non-blocking. Returns 0, or the errno that stopped it.
int write_through(int fd, std::string_view bytes);

// Copies between escrow's standard streams and the pipes that stand for them inside, a thread for each.
// Input is only peeked at until the command has read it, so what the command leaves stays for the next
// program, as in `while read x; do escrow run -- job; done < list`. An editor's input goes by `AcpRelay`.
class PipeRelay {
 public:
  // The outer ends, by stream number; empty for a stream that is not a pipe.
  PipeRelay(std::array<Fd, 3> pipes, AcpRelay::OnRefusal on_refusal, FailureMonitor& monitor);

  // Every process inside must have ended by now.
  ~PipeRelay() { join(); }

  // Once every process inside has ended: waits until all output is delivered. Throws if some could not be.
  void finish();

 private:
  void relay(int stream);
  void join();

  std::array<Fd, 3> pipes_;
  std::optional<StandardInput> input_;  // these two only if the input is a pipe inside
  std::optional<AcpRelay> acp_;
  std::vector<std::thread> threads_;
  std::atomic<int> output_error_ = 0;
};

}  // namespace escrow::terminal
