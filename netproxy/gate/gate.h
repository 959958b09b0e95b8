#pragma once

#include <string>
#include <vector>

#include "netproxy/gate/approver.h"
#include "netproxy/gate/budget.h"
#include "netproxy/gate/hold_queue.h"
#include "netproxy/http/bodies.h"
#include "rules/net_policy.h"
#include "secrets/credentials.h"

namespace escrow::netproxy {

// The reason of a refusal for what was under way when a sensitive file was read.
inline constexpr std::string_view kSensitive = "sensitive";

// The step of the pipeline at which a request waits for a person, or goes to the outbox. Each call throws a
// `Refusal` for what may not pass.
class Gate {
 public:
  // With no approver, the person has approved everything already.
  Gate(Approver* approver, const Budget& budget) : approver_(approver), budget_(budget), held_(approver) {}

  // Why what the rules have judged so must stop here. Nothing if it may go on.
  std::vector<Reason> reasons_for(const rules::Origin& origin, const rules::NetVerdict& verdict) const;

  // Reads all of `body`, which may be null, since the person must see all that is sent.
  Task<BufferedRequest> pack(rules::Origin origin, const RequestHead& head, BufferedBody* body);

  // Returns the request's id. The request is stored even if this is cancelled.
  Task<std::string> hold(BufferedRequest buffered, std::vector<Reason> reasons,
                         const secrets::Credentials& credentials);

  // Waits until every held request is stored. Call it once the loop has ended.
  void finish() { held_.finish(); }

 private:
  friend class Pass;

  Approver* approver_;
  Budget budget_;
  HoldQueue held_;
  size_t packing_ = 0;
};

// The right of one request or tunnel to pass the gate, for as long as it lasts. Each call throws a `Refusal`
// for what may not pass.
class Pass : public Budget::Share {
 public:
  Pass(Gate& gate, rules::Origin origin)
      : Share(gate.budget_), approver_(gate.approver_), origin_(std::move(origin)) {}

  // Returns on approval, with the body to send if the person has edited it. The question is withdrawn if this
  // is cancelled, or if the peer of `socket` hangs up.
  Task<std::optional<std::string>> ask(BufferedRequest buffered, std::vector<Reason> reasons, int socket);

  // Also refuses if a sensitive file has been read since the gate was passed.
  void send(uint64_t bytes);

 private:
  Approver* approver_;
  rules::Origin origin_;
  bool is_cleared_ = false;  // to go on whatever has been read
};

// The body of the 202 for a held request.
std::string held_notice(std::string_view id);

}  // namespace escrow::netproxy
