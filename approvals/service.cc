#include "shim/gates/gatehouse.h"

#include <sys/eventfd.h>

#include <chrono>
#include <map>

#include "audit/log_reader.h"
#include "base/text.h"
#include "netproxy/proxy.h"
#include "shim/gates/session_rules.h"

namespace escrow::gates {
namespace {

Pending pending_for(netproxy::Parcel parcel) {
  const size_t size = parcel.body.size();
  return {.request = std::move(parcel), .size = size};
}

uint64_t monotonic_time() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

}  // namespace

// The sole right to send, edit or drop one request. A second caller is refused, and not made to wait.
class Gatehouse::Claim {
 public:
  Claim(Gatehouse& owner, std::string_view id) : owner_(owner), id_(id) {
    const std::lock_guard lock(owner_.claims_mutex_);
    if (!owner_.claimed_.insert(id_).second)
      fail("{} is being sent already, or changed. Wait for that to end, then see `escrow pending {}`", id,
           id);
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  ~Claim() {
    const std::lock_guard lock(owner_.claims_mutex_);
    owner_.claimed_.erase(id_);
  }

 private:
  Gatehouse& owner_;
  const std::string id_;
};

Gatehouse::Gatehouse(const run::Plan& plan, const session::Session& session, audit::Sink& log,
                     FailureMonitor& monitor, std::function<void(std::string)> show)
    : plan_(plan),
      session_(session),
      log_(log),
      outbox_(session),
      post_(session, log, Post::Means{plan.policy.net, plan.credentials}),
      herald_(std::string(session.name()), plan.policy.gates.notify, plan.credentials, std::move(show),
              monitor),
      desk_(session, log, plan.credentials, plan.policy.gates.ask_timeout,
            [this](const Pending& pending) { herald_.announce(pending); }),
      budget_(plan.policy.limits, log),
      run_ended_(check(::eventfd(0, EFD_CLOEXEC), "cannot set up the gates")) {
  if (plan.sensitive) {
    sensitive_.emplace(*plan.sensitive, log);
    for (const rules::Setting& setting : plan.layers) {
      if (setting.built_in && setting.key == "net.allow")
        own_hosts_.set("allow", setting.value, setting.source);
    }
  }
  if (sensitive_ || budget_.is_limited()) recall_earlier_runs();
}

void Gatehouse::recall_earlier_runs() {
  audit::LogReader reader(session_.log_path());
  while (const std::optional<std::string_view> line = reader.next()) {
    const std::string_view type = audit::Record::type_of(*line);
    if (netproxy::Budget::is_spent_by(type)) budget_.recall(audit::Record(*line));
    if (sensitive_ && SensitiveReads::is_told_by(type)) sensitive_->note(audit::Record(*line));
  }
}

std::optional<netproxy::Ground> Gatehouse::exposure(const rules::Origin& origin) {
  const std::optional<std::string> account = sensitive_ ? sensitive_->account() : std::nullopt;
  if (!account || own_hosts_.decide(origin).allowed()) return std::nullopt;
  return netproxy::Ground{"sensitive " + origin.as_rule(), "sensitive: " + *account};
}

std::unique_ptr<netproxy::Question> Gatehouse::ask(netproxy::Parcel parcel,
                                                   std::vector<netproxy::Ground> grounds) {
  return desk_.ask(pending_for(std::move(parcel)), std::move(grounds));
}

std::string Gatehouse::hold(netproxy::Parcel parcel, std::vector<netproxy::Ground> grounds) {
  Entry entry = {.settings = settings_to_send(parcel, plan_.layers, plan_.credentials)};
  Pending& pending = entry.pending = pending_for(std::move(parcel));
  pending.id = new_id();
  pending.state = Pending::State::held;
  for (netproxy::Ground& ground : grounds) pending.reasons.push_back(std::move(ground.text));
  outbox_.add(entry);
  log_.record_now(approval_event(pending, "hold", audit::Decision::hold));
  herald_.announce(pending);
  return pending.id;
}

std::string Gatehouse::approve(std::string_view id, bool always) {
  const std::string title = desk_.read(id).title();
  desk_.approve(id, always);
  return fmt::format("approved {} ({})", id, title);
}

std::string Gatehouse::send(const std::string& id, uint64_t approved_at) {
  std::unique_lock lock(claims_mutex_);
  // Ignore an approval given before a send failed, or the request would go twice.
  if (const auto failed = failed_at_.find(id); failed != failed_at_.end() && approved_at < failed->second)
    fail("{} was being sent already, and that went wrong. See `escrow pending {}`", id, id);
  lock.unlock();
  try {
    return post_.send(id, run_ended_.get());
  } catch (const std::exception&) {
    lock.lock();
    failed_at_[id] = monotonic_time();
    throw;
  }
}

void Gatehouse::end_sends() const {
  ::eventfd_write(run_ended_.get(), 1);
}

void Gatehouse::edit(std::string_view id, std::string_view body) {
  const Claim claim(*this, id);
  if (outbox_.has(id)) return post_.edit(id, body);
  desk_.edit(id, plan_.credentials.redact(body));
}

Gatehouse::Handlers Gatehouse::handlers(Handlers others, const session::Lock& lock, netproxy::Proxy& proxy) {
  others["questions"] = [this](std::string_view) {
    std::string lines;
    for (Pending& pending : desk_.list()) lines += encode({std::move(pending)});
    return lines;
  };
  others["read"] = [this](std::string_view id) { return encode({desk_.read(id)}); };
  others["edit"] = [this](std::string_view argument) {
    const size_t space = argument.find(' ');
    edit(argument.substr(0, space), argument.substr(space + 1));
    return "";
  };
  // The argument is the id, and the time of the approval.
  others["approve"] = [this](std::string_view argument) {
    const std::vector<std::string_view> words = split(argument, ' ');
    const std::string id(words.front());
    const Claim claim(*this, id);
    return outbox_.has(id) ? send(id, parse_number(words.back()).value_or(0)) : approve(id, false);
  };
  others["approve-always"] = [this](std::string_view id) {
    const Claim claim(*this, id);
    return approve(id, true);
  };
  others["deny"] = [this](std::string_view id) {
    const Claim claim(*this, id);
    outbox_.has(id) ? post_.drop(id) : desk_.deny(id);
    return "";
  };
  others["allow"] = [this, &lock, &proxy](std::string_view rule) {
    const std::lock_guard storing(rules_mutex_);
    store_rule(session_, lock, plan_.credentials.conceal(rule), log_);
    proxy.allow(std::string(rule), std::string(kAllowSource));
    desk_.admit(rule);
    return "";
  };
  return others;
}

}  // namespace escrow::gates
