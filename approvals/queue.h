#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "approvals/pending.h"
#include "audit/sink.h"
#include "secrets/credentials.h"

namespace escrow::approvals {

// The questions of a run, between those who wait for answers and the person. Safe from any thread.
class Queue {
 public:
  // `announce` hears of each question as it becomes visible. It must not wait, nor call back.
  Queue(session::Session session, audit::Sink& log, const secrets::Credentials& credentials,
        std::chrono::milliseconds patience, std::function<void(const Pending&)> announce);

  bool is_waived(const netproxy::Reason& reason) const;

  // The question must end before the queue does. Throws a `Refusal` if too many are waiting.
  std::unique_ptr<netproxy::Question> ask(Pending pending, std::vector<netproxy::Reason> reasons);

  // Approves the requests that wait only because no rule named them, and that this one allows.
  void admit(std::string_view rule);

  // Without bodies.
  std::vector<Pending> list() const;

  // These throw if `id` waits no more.
  Pending read(std::string_view id);
  void edit(std::string_view id, std::string body);
  void approve(std::string_view id, bool always);
  void deny(std::string_view id);

 private:
  class Ticket;

  struct Slot {
    Pending pending;
    std::vector<netproxy::Reason> reasons;
    Fd answered;
    std::optional<netproxy::Answer::Kind> answer;
    bool is_visible = false;  // or else it waits behind another question about the same host
    bool is_edited = false;
  };
  using Slots = std::list<Slot>;

  Slot& find(std::string_view id);
  void settle(Slot& slot, netproxy::Answer::Kind answer, audit::Approval::Action action);
  void review();
  void record(const Pending& pending, audit::Approval::Action action, audit::Decision decision);
  netproxy::Answer close(Slots::iterator slot, audit::Approval::Action action);

  const session::Session session_;
  audit::Sink& log_;
  const secrets::Credentials& credentials_;
  const std::chrono::milliseconds patience_;
  const std::function<void(const Pending&)> announce_;

  std::mutex waivers_mutex_;  // held while they are stored; taken before `mutex_`
  mutable std::mutex mutex_;  // the proxy's loop takes it, so it is never held across a sync
  Slots slots_;
  std::set<std::string> waived_;
  std::set<std::string> declined_;  // topics that are asked once, for this run
};

}  // namespace escrow::approvals
