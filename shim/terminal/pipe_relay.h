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
// program, as in `while read x; do escrow run -- job; done < list`. An editor's input goes through
// `AcpRelay`.
class PipeRelay {
 public:
  // The outer ends, by stream number; empty for a stream that is not a pipe.
  PipeRelay(std::array<Fd, 3> pipes, AcpRelay::OnRefusal on_refusal, FailureMonitor& monitor);

  ~PipeRelay() { join(); }

  // Once the command has ended: delivers what is in the pipes, without waiting for a process that it left
  // running to close them. Throws if some output could not be delivered.
  void finish();

 private:
  void relay(int stream);
  void join();

  std::array<Fd, 3> pipes_;
  const Fd job_ended_;                  // an eventfd
  std::optional<StandardInput> input_;  // these two only if the input is a pipe inside
  std::optional<AcpRelay> acp_;
  std::vector<std::thread> threads_;
  std::atomic<int> output_error_ = 0;
};

}  // namespace escrow::terminal
