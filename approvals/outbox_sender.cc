#include "approvals/outbox_sender.h"

#include <algorithm>

#include "audit/log_reader.h"
#include "audit/record.h"
#include "base/text.h"
#include "netproxy/login/login_file.h"
#include "netproxy/replay.h"
#include "session/places.h"
#include "session/view/workspace_secrets.h"

namespace escrow::approvals {
namespace {

using audit::Decision;
using Fate = netproxy::Delivery::Fate;

// As `BufferedRequest::placeholders` has it; empty if the setting is about no credential.
std::string secret_named_by(const rules::Setting& setting) {
  const std::string_view key = setting.key;
  if (key == "secrets") return std::string(trim(split(setting.value, '@')[0]));
  const size_t start = key.find('.') + 1;
  const std::string name(key.substr(start, key.rfind('.') - start));
  return key.starts_with("secrets.") ? name : key.starts_with("logins.") ? "login " + name : "";
}

// These redirects say that the request was not carried out, unlike 302 and 303.
bool is_turned_down(int status) {
  return status >= 400 || status == 301 || status == 307 || status == 308;
}

uint64_t last_request_id(const AbsolutePath& log) {
  uint64_t last = 0;
  try {
    audit::LogReader reader(log);
    while (const std::optional<std::string_view> line = reader.next()) {
      const audit::Record record(*line);
      if (record.type() == audit::Type::run) last = 0;
      if (record.type() == audit::Type::request || record.type() == audit::Type::request_start)
        last = std::max(last, record.as<audit::Request>().id);
      if (record.type() == audit::Type::scrub) last = std::max(last, record.as<audit::Scrub>().id);
    }
  } catch (const Error&) {
    // Damage must not hold up a request, and no reader gets past it to see an id twice.
  }
  return last;
}

}  // namespace

std::vector<rules::Setting> settings_to_send(const netproxy::BufferedRequest& request,
                                             const std::vector<rules::Setting>& layers,
                                             const secrets::Credentials& credentials) {
  std::vector<rules::Setting> settings;
  for (const rules::Setting& setting : layers) {
    if (setting.key.starts_with("net.") || request.placeholders.contains(secret_named_by(setting)))
      settings.push_back({setting.key, credentials.conceal(setting.value)});
  }
  return settings;
}

void set_body(Pending& pending, std::string body) {
  pending.request.fields.remove("content-encoding");
  pending.size = body.size();
  pending.request.body = std::move(body);
}

OutboxSender::Means OutboxSender::means_for(const Entry& entry) {
  if (of_run_) return *of_run_;
  for (const Stored& stored : stored_) {
    if (stored.settings == entry.settings) return {stored.policy.net, stored.credentials};
  }
  const session::Metadata metadata = session_.metadata();
  rules::Policy policy(entry.settings);
  for (const rules::Setting& flag : metadata.settings) {
    if (flag.key == "net.deny") policy.add({&flag, 1});
  }
  secrets::Credentials credentials(policy.secrets, session::placeholder_key(),
                                   session::masked_values(metadata.files, metadata.workspace));
  for (const secrets::Credentials::Secret& secret : credentials.secrets()) {
    if (secret.value.empty()) fail("{} is not set", secret.binding.locator);
  }
  for (const rules::Login& login : policy.net.logins()) {
    if (!netproxy::read_tokens(login)) fail("{} holds no login", login.file.str());
  }
  const Stored& stored =
      stored_.emplace_back(Stored{entry.settings, std::move(policy), std::move(credentials)});
  return {stored.policy.net, stored.credentials};
}

netproxy::RequestIds& OutboxSender::request_ids() {
  if (!request_ids_) request_ids_.emplace(of_run_ ? 0 : last_request_id(session_.log_path()));
  return *request_ids_;
}

void OutboxSender::prepare(std::string_view id) {
  const Entry entry = outbox_.read(id);
  try {
    means_for(entry);
  } catch (const Error& error) {
    fail("the held request {} cannot be sent: {}. Mend that, or drop it with `escrow deny {}`", id,
         error.what(), id);
  }
}

std::string OutboxSender::send(std::string_view id, int run_ended) {
  prepare(id);
  const Entry entry = outbox_.read(id);
  const Pending& pending = entry.pending;
  const Means means = means_for(entry);
  netproxy::RequestIds& ids = request_ids();
  log_.record_now(approval_event(pending, audit::Approval::Action::approve, Decision::allow));

  // Should this process die from here on, nothing sends the request again unasked.
  outbox_.mark(id, Pending::State::unknown);
  const netproxy::Delivery delivery =
      netproxy::deliver(pending.request, means.policy, means.credentials, log_, ids, run_ended);
  const std::string what = fmt::format("{} ({})", id, pending.title());
  if (delivery.fate == Fate::not_sent) {
    outbox_.mark(id, pending.state);
    fail("{} was not sent, and is still held: {}", what, delivery.text);
  }
  if (delivery.fate == Fate::unknown) {
    fail(
        "{} may or may not have arrived. Find out; then `escrow approve {}` sends it again, or "
        "`escrow deny {}` drops it. {}",
        what, id, id, delivery.text);
  }
  if (is_turned_down(delivery.status)) {
    outbox_.mark(id, Pending::State::rejected);
    fail("{} stays in the outbox, since the server answered {}: {}", what, delivery.status, delivery.text);
  }
  outbox_.remove(id);
  return fmt::format("sent {}: {}", what, delivery.status);
}

void OutboxSender::edit(std::string_view id, std::string_view body) {
  // Only the credentials themselves can show whether the new body holds one.
  prepare(id);
  Entry entry = outbox_.read(id);
  set_body(entry.pending, means_for(entry).credentials.redact(body));
  log_.record_now(approval_event(entry.pending, audit::Approval::Action::edit, Decision::hold));
  outbox_.replace(entry);
}

void OutboxSender::drop(std::string_view id) {
  Pending pending = {.id = std::string(id), .state = Pending::State::held};
  try {
    pending = outbox_.read(id).pending;
  } catch (const Error&) {
    // One that is damaged can be dropped too.
  }
  outbox_.remove(id);
  log_.record_now(approval_event(pending, audit::Approval::Action::deny, Decision::deny));
}

}  // namespace escrow::approvals
