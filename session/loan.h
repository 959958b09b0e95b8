#pragma once

#include <optional>
#include <string_view>

#include "audit/sink.h"
#include "base/failure_monitor.h"
#include "base/fd.h"
#include "fs/overlay/overlay.h"
#include "session/control.h"
#include "session/session.h"

// How a commit, a discard, an undo or a rewind changes a running session: its process borrows the overlay
// from the supervisor, as fs/overlay/handover.h describes. The two share their locks meanwhile, so that
// either can be killed: the borrower then finishes alone, or the supervisor recovers what the borrower left.
namespace escrow::session {

inline constexpr std::string_view kLoanCall = "loan";

// The borrower's side.
class Loan {
 public:
  // Throws as `ControlCall` does if the supervisor cannot be reached.
  Loan(const Session& session, const Fd& workspace_lock);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  // Waits until the supervisor has tidied up.
  ~Loan();

  // For an overlay that this outlives.
  fs::Lender lender();

  // Has the supervisor log an event. Returns false if it is gone, and so has left the log to this process.
  bool record(const audit::Event& event);

 private:
  // Nothing if the supervisor is gone.
  std::optional<ControlMessage> ask(const JsonObject& request);

  std::optional<ControlCall> call_;
  std::optional<ControlConnection> channel_;
  Fd session_lock_;
};

// The supervisor's side.
struct LoanServer {
  // The handler of `kLoanCall`. It returns only when the borrower has hung up, even if the session ends.
  ControlReply operator()(ControlMessage& request, ControlConnection& connection) const;

  const Session& session;
  const Lock& lock;
  const rules::FileRules& view;
  fs::Overlay& overlay;
  audit::Sink& log;
  FailureMonitor& monitor;
};

}  // namespace escrow::session
