#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/mutex.h"
#include "shim/terminal/standard_input.h"
#include "supervisor/acp/opening.h"
#include "supervisor/acp/output_filter.h"

namespace escrow::terminal {

// Filters the messages between an editor and an agent, if standard input turns out to be the Agent Client
// Protocol. One thread drives the input and another the output, and neither waits for the other's reader.
class AcpRelay {
 public:
  // Called on the output's thread, before the agent is answered. What it throws leaves `filter_output`.
  using OnRefusal = std::function<void(const acp::Refusal&)>;

  // Without `has_output`, `filter_output` and `end_output` are never called. The input is relayed
  // until `job_ended` is readable.
  AcpRelay(OnRefusal on_refusal, bool has_output, int job_ended);

  // Waits until the input shows what it is. If it is ACP, relays it to `pipe` to the end, and returns
  // nothing. Otherwise returns how many bytes are in `pipe` and not yet consumed.
  std::optional<size_t> relay_input(StandardInput& input, int pipe);

  // What to deliver in place of the command's `bytes`, which are empty at the end. Valid until the next call.
  std::string_view filter_output(std::string_view bytes);

  // No more output will be delivered.
  void end_output();

 private:
  acp::Opening await_opening(StandardInput& input, int pipe, size_t& offered);
  void feed_agent(StandardInput& input, int pipe);
  acp::Opening opening_for(std::string_view output);
  bool has_output();

  OnRefusal on_refusal_;
  const int job_ended_;
  Fd wake_input_;  // an eventfd: there are answers, or the output has ended

  Mutex mutex_;
  ConditionVariable decided_;
  acp::Opening opening_ GUARDED_BY(mutex_) = acp::Opening::undecided;
  std::string answers_ GUARDED_BY(mutex_);
  bool has_output_ GUARDED_BY(mutex_);

  // The output's thread alone uses these.
  acp::OutputFilter filter_;
  std::optional<acp::CallDetector> detector_{std::in_place};
  std::string for_editor_;
};

}  // namespace escrow::terminal
