#include "shim/cli/live_calls.h"

#include "supervisor/live_session.h"

namespace escrow::cli {

session::ControlHandlers live_calls(const supervisor::LiveSession& live) {
  const auto checkpoint = [&live](std::string_view name) {
    std::string chosen = live.overlay.checkpoint(name);
    live.log.record(audit::Checkpoint{chosen});
    return chosen;
  };
  return {{"checkpoint", session::text_call(checkpoint)}};
}

}  // namespace escrow::cli
