#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "approvals/notifier.h"
#include "approvals/outbox_sender.h"
#include "approvals/queue.h"
#include "approvals/sensitive_reads.h"
#include "netproxy/gate/approver.h"
#include "netproxy/gate/budget.h"
#include "session/control.h"
#include "session/plan.h"

namespace escrow::netproxy {
class Proxy;
}

namespace escrow::approvals {

// The gates of one run: takes the proxy's questions and held requests, and the person's answers.
class Service : public netproxy::Approver {
 public:
  using Handlers = std::map<std::string, session::ControlServer::Handler, std::less<>>;

  // The references must outlive it. `show` puts a line before the person, from any thread.
  Service(const session::Plan& plan, const session::Session& session, audit::Sink& log,
          FailureMonitor& monitor, std::function<void(std::string)> show);

  // Less what the session's earlier runs have spent.
  const netproxy::Budget& budget() const { return budget_; }

  // Where the filesystem's events must go.
  audit::Sink& file_log() { return sensitive_ ? *sensitive_ : log_; }

  // Shared by the proxy and by held requests that are sent during the run.
  netproxy::RequestIds& request_ids() { return sender_.request_ids(); }

  Queue& queue() { return queue_; }

  // `others`, and the other ends of the calls in pending.h.
  Handlers handlers(Handlers others, const session::Lock& lock, netproxy::Proxy& proxy);

  // Gives each held request that is being sent a few seconds more. After those its state is `unknown`.
  void end_sends() const;

  bool is_waived(const netproxy::Reason& reason) override { return queue_.is_waived(reason); }
  std::optional<netproxy::Reason> exposure(const rules::Origin& origin) override;
  std::unique_ptr<netproxy::Question> ask(netproxy::BufferedRequest buffered,
                                          std::vector<netproxy::Reason> reasons) override;
  std::string hold(netproxy::BufferedRequest buffered, std::vector<netproxy::Reason> reasons) override;

 private:
  class Claim;

  void recall_earlier_runs();
  std::string approve(std::string_view id, bool always);
  std::string send(const std::string& id, uint64_t approved_at);
  void edit(std::string_view id, std::string_view body);

  const session::Plan& plan_;
  const session::Session& session_;
  audit::Sink& log_;
  const Outbox outbox_;
  OutboxSender sender_;
  Notifier notifier_;
  Queue queue_;
  netproxy::Budget budget_;
  std::optional<SensitiveReads> sensitive_;
  rules::NetPolicy own_hosts_;  // those of the profiles
  const Fd run_ended_;

  std::mutex claims_mutex_;
  std::set<std::string> claimed_;
  std::map<std::string, uint64_t> failed_at_;  // when each request's last send failed, on the monotonic clock
  std::mutex rules_mutex_;                     // storing a rule rewrites the session's description
};

}  // namespace escrow::approvals
