#pragma once

#include <chrono>
#include <list>
#include <map>
#include <thread>

#include "approvals/queue.h"
#include "base/failure_monitor.h"
#include "rules/gates.h"
#include "sandbox/exec_monitor.h"
#include "secrets/credentials.h"

namespace escrow::supervisor {

// Logs each program that is started, and applies the rules of `[commands]`, on a thread of its own.
class ExecGate {
 public:
  // The references must outlive it. Throws if there are rules, and programs cannot be seen on this machine.
  ExecGate(sandbox::Launches launches, const rules::Gates& rules, const secrets::Credentials& credentials,
           approvals::Queue& queue, audit::Sink& log, FailureMonitor& monitor);
  ~ExecGate();

 private:
  using Clock = std::chrono::steady_clock;

  struct Waiting {
    sandbox::Launch launch;
    const rules::CommandRule* rule;
    std::unique_ptr<netproxy::Question> question;
    Clock::time_point deadline;
  };

  // After EACCES a search of PATH goes on, and a wrapper starts the real program with the same words.
  struct Precedent {
    const rules::CommandRule* rule;
    std::vector<std::string> operands;
    bool allowed;
    Clock::time_point until;
  };

  void serve();
  void judge(sandbox::Launch launch);
  void ask(sandbox::Launch launch, const rules::CommandRule& rule);
  void collect_answers();
  void conclude(const sandbox::Launch& launch, const rules::CommandRule* rule, bool allowed);
  std::vector<std::string> shown(const std::vector<std::string>& arguments) const;

  const sandbox::Launches launches_;
  const rules::Gates& rules_;
  const secrets::Credentials& credentials_;
  approvals::Queue& queue_;
  audit::Sink& log_;
  std::list<Waiting> waiting_;
  std::map<pid_t, Precedent> precedents_;
  std::thread thread_;
};

}  // namespace escrow::supervisor
