#pragma once

#include <functional>
#include <map>
#include <string>

#include "netproxy/gate/budget.h"
#include "netproxy/gate/keeper.h"
#include "shim/gates/desk.h"
#include "shim/gates/herald.h"
#include "shim/gates/post.h"
#include "shim/gates/sensitive_reads.h"
#include "shim/run/plan.h"
#include "shim/session/control.h"

namespace escrow::netproxy {
class Proxy;
}

namespace escrow::gates {

// The gates of one run: takes the proxy's questions and held requests, and the person's answers.
class Gatehouse : public netproxy::Keeper {
 public:
  using Handlers = std::map<std::string, session::ControlServer::Handler, std::less<>>;

  // The references must outlive it. `show` puts a line before the person, from any thread.
  Gatehouse(const run::Plan& plan, const session::Session& session, audit::Sink& log,
            std::function<void(std::string)> show);

  // Less what the session's earlier runs have spent.
  const netproxy::Budget& budget() const { return budget_; }

  // Where the filesystem's events must go.
  audit::Sink& file_log() { return sensitive_ ? *sensitive_ : log_; }

  // Shared by the proxy and by held requests that are sent during the run.
  netproxy::RequestIds& request_ids() { return post_.request_ids(); }

  Desk& desk() { return desk_; }

  // `others`, and the other ends of the calls in pending.h.
  Handlers handlers(Handlers others, const session::Lock& lock, netproxy::Proxy& proxy);

  bool is_waived(const netproxy::Ground& ground) override { return desk_.is_waived(ground); }
  std::optional<netproxy::Ground> exposure(const rules::Origin& origin) override;
  std::unique_ptr<netproxy::Question> ask(netproxy::Parcel parcel,
                                          std::vector<netproxy::Ground> grounds) override;
  std::string hold(netproxy::Parcel parcel, std::vector<netproxy::Ground> grounds) override;

 private:
  void recall_earlier_runs();
  std::string approve(std::string_view id, bool always);
  void edit(std::string_view id, std::string_view body);

  const run::Plan& plan_;
  const session::Session& session_;
  audit::Sink& log_;
  const Outbox outbox_;
  Post post_;
  Herald herald_;
  Desk desk_;
  netproxy::Budget budget_;
  std::optional<SensitiveReads> sensitive_;
  rules::NetPolicy own_hosts_;  // those of the profiles
};

}  // namespace escrow::gates
