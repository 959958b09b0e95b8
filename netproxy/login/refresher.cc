#include "netproxy/login/refresher.h"

#include <algorithm>

#include "netproxy/http/bodies.h"
#include "netproxy/login/login_draft.h"

namespace escrow::netproxy {
namespace {

constexpr Duration kPatience{60'000};  // for the lock, and again for the server
constexpr Duration kLockInterval{20};
constexpr Duration kShortestInterval{5'000};  // an agent in a loop must not wear the account out
constexpr size_t kLargestReply = 256 << 10;

Task<Fd> lock_login(const rules::Login& login) {
  for (Duration waited{0}; waited <= kPatience; waited += kLockInterval) {
    if (Fd lock = try_lock_login(login)) co_return lock;
    co_await sleep_for(kLockInterval);
  }
  fail("another run has kept {} locked", login.file.parent().str());
}

}  // namespace

Task<std::string> Refresher::answer(std::vector<Logins::Account*> accounts, std::string request) {
  const std::string offered = field_of(request, "refresh_token");
  const auto found = std::ranges::find_if(
      accounts, [&](const Logins::Account* each) { return each->refresh_stand_ins.contains(offered); });
  if (found == accounts.end() || field_of(request, "grant_type") != "refresh_token") {
    throw Refusal(403, audit::Reason::login,
                  "a new login would put real tokens in the sandbox: log in outside escrow, then run again");
  }
  Logins::Account& account = **found;
  std::shared_ptr<Attempt> outcome = under_way_[&account];
  if (!outcome || outcome->done) {
    outcome = under_way_[&account] = std::make_shared<Attempt>();
    tasks_.spawn(attempt(account, field_of(request, "client_secret"), outcome));
  }
  while (!outcome->done) co_await outcome->ended.wait();
  if (outcome->failure) throw Refusal(*outcome->failure);
  co_return logins_.hand_out(account);
}

Task<> Refresher::finish() {
  while (tasks_.size() > 0) co_await tasks_.shrunk();
  // The last chance in this run for tokens that could not be saved.
  for (const auto& [account, time] : renewed_) latest_tokens(account->login);
}

Task<> Refresher::attempt(Logins::Account& account, std::string client_secret,
                          std::shared_ptr<Attempt> outcome) {
  const std::string failed = fmt::format("the login {} could not be renewed: ", account.login.name);
  try {
    co_await renew(account, std::move(client_secret));
  } catch (const Refusal& refusal) {
    outcome->failure.emplace(refusal.status(), audit::Reason::login, failed + refusal.what());
  } catch (const std::exception& error) {
    outcome->failure.emplace(502, audit::Reason::login, failed + error.what());
  }
  // An agent outside takes no lock of ours, and may have spent the token first.
  if (outcome->failure && is_fresh(account)) outcome->failure.reset();
  outcome->done = true;
  outcome->ended.notify();
  if (outcome->failure) record(account.login, audit::Login::Action::failed, outcome->failure->what());
}

Task<> Refresher::renew(Logins::Account& account, std::string client_secret) {
  const rules::Login& login = account.login;
  const Fd lock = co_await lock_login(login);
  LoginDraft::recover(login);
  if (is_fresh(account)) co_return record(login, audit::Login::Action::reused);
  const std::optional<Tokens> old = read_tokens(login);
  if (!old || old->refresh.empty())
    throw Refusal(401, audit::Reason::login, "you have logged out; log in outside escrow");

  LoginDraft draft(login);
  record(login, audit::Login::Action::refresh);
  Task<std::string> posting = post(login, refresh_request(login, *old, client_secret));
  const std::optional<std::string> reply = co_await within(kPatience, std::move(posting));
  if (!reply) throw Refusal(504, audit::Reason::login, "the server sent no answer");
  const Tokens tokens = parse_refresh_reply(*reply, *old);
  renewed_[&account] = Clock::now();
  logins_.set_tokens(account, tokens);
  try {
    draft.save(tokens);
  } catch (const Error& error) {
    co_return record(login, audit::Login::Action::failed, error.what());
  }
  logins_.reread(account);
  record(login, audit::Login::Action::saved);
}

Task<std::string> Refresher::post(const rules::Login& login, std::string body) {
  if (!login.token_origin) fail("it has no token_url");
  const rules::Origin origin = *login.token_origin;
  RequestHead head;
  head.method = "POST";
  head.authority = origin.authority();
  head.target = login.token_path;
  head.has_body = true;
  head.length = body.size();
  head.fields.add("Content-Type",
                  login.sends_form ? "application/x-www-form-urlencoded" : "application/json");
  head.fields.add("Accept", "application/json");
  head.fields.add("User-Agent", "escrow");

  // A new connection: on one that the server is just closing, nobody would know whether the token was spent.
  const Pool::Lease lease = co_await pool_.open(origin, Pool::Protocol::any, Duration::zero());
  lease.exchange->send_head(head);
  co_await lease.exchange->write(body);
  lease.exchange->end({});
  ResponseHead response = co_await lease.exchange->read_head();
  while (response.is_interim()) response = co_await lease.exchange->read_head();
  if (response.status != 200) {
    const bool is_final = response.status == 400 || response.status == 401;
    throw Refusal(is_final ? response.status : 502, audit::Reason::login,
                  fmt::format("{} answered {}{}", head.authority, response.status,
                              is_final ? "; log in again outside escrow"
                                       : "; run the agent once outside escrow, to renew it"));
  }
  BufferedBody reply(*lease.exchange);
  co_await reply.gather(kLargestReply);
  co_return reply.gathered();
}

// Whether the host has a better token than the one that the agent wants renewed.
bool Refresher::is_fresh(Logins::Account& account) {
  logins_.reread(account);
  if (renewed_.contains(&account) && Clock::now() - renewed_[&account] < kShortestInterval) return true;
  if (!account.tokens || account.tokens->access == account.given || account.tokens->expired()) return false;
  renewed_[&account] = Clock::now();
  return true;
}

void Refresher::record(const rules::Login& login, audit::Login::Action action, std::string_view error) {
  log_.record_now(audit::Login{login.name, action, login.file.str(),
                               login.token_origin ? login.token_origin->host.str() : "", std::string(error)});
}

}  // namespace escrow::netproxy
