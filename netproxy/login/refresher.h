#pragma once

#include <map>
#include <memory>
#include <string>

#include "audit/sink.h"
#include "netproxy/io/task_group.h"
#include "netproxy/login/logins.h"
#include "netproxy/upstream/pool.h"

namespace escrow::netproxy {

// Renews a login in the agent's place. Refresh tokens work once, so the new ones go to the host's file, and
// nothing that the agent sends or does can stop that once the old one has left.
class Refresher {
 public:
  Refresher(Logins& logins, Pool& pool, audit::Sink& log) : logins_(logins), pool_(pool), log_(log) {}

  // The answer to the agent's `request` to the token URL of `accounts`, with stand-ins. Throws a `Refusal`.
  Task<std::string> answer(std::vector<Logins::Account*> accounts, std::string request);

  // Waits for the refreshes that are under way.
  Task<> finish();

 private:
  struct Attempt {
    Signal ended;
    bool done = false;
    std::optional<Refusal> failure;
  };

  Task<> attempt(Logins::Account& account, std::string client_secret, std::shared_ptr<Attempt> outcome);
  Task<> renew(Logins::Account& account, std::string client_secret);
  Task<std::string> post(const rules::Login& login, std::string body);
  bool is_fresh(Logins::Account& account);
  void record(const rules::Login& login, audit::Login::Action action, std::string_view error = {});

  Logins& logins_;
  Pool& pool_;
  audit::Sink& log_;
  std::map<const Logins::Account*, std::shared_ptr<Attempt>> under_way_;
  std::map<const Logins::Account*, Clock::time_point> renewed_;
  TaskGroup tasks_;
};

}  // namespace escrow::netproxy
