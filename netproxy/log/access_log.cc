#include "netproxy/log/access_log.h"

#include "base/diagnostics.h"
#include "base/text.h"
#include "netproxy/io/loop.h"
#include "secrets/log_text.h"

namespace escrow::netproxy {
namespace {

constexpr size_t kLongestLogged = 2048;

// A rule may be a pasted URL, whose query means nothing to it.
std::string_view without_query(std::string_view rule) {
  return rule.substr(0, rule.find_first_of("?#"));
}

void name_caller(audit::Event& event, const Caller& caller) {
  if (caller.pid != 0) event.by(caller.pid, caller.program);
}

template <typename Record>
void record_quietly(Record record) noexcept {
  try {
    record();
  } catch (const std::exception& error) {
    diagnose("proxy: {}", error.what());
  }
}

}  // namespace

void Outcome::refuse(const Refusal& refusal) {
  if (refusal.status() < 500) decision = audit::Decision::deny;
  reason = refusal.reason();
  error = refusal.what();
  fix = refusal.fix();
}

audit::Event AccessLog::describe(std::string_view type, const RequestRecord& request) const {
  audit::Event event(type, request.decision);
  const std::string target = secrets::fit_for_log(credentials_, request.target).substr(0, kLongestLogged);
  const size_t mark = target.find('?');
  event.number("id", request.id).text("method", credentials_.redact(request.method));
  event.text("scheme", request.origin.tls ? "https" : "http");
  event.text("host", credentials_.redact_host(request.origin.host.str())).number("port", request.origin.port);
  event.text("path", target.substr(0, mark));
  if (mark != std::string::npos) event.text("query", target.substr(mark + 1));
  event.text("rule", without_query(request.rule)).texts("secrets", request.secrets);
  name_caller(event, request.caller);
  return event;
}

audit::Event AccessLog::describe(std::string_view type, const ConnectionRecord& connection) const {
  audit::Event event(type, connection.decision);
  event.text(connection.host.address() ? "address" : "host", credentials_.redact_host(connection.host.str()));
  event.number("port", connection.port)
      .text("protocol", connection.protocol)
      .text("rule", without_query(connection.rule));
  name_caller(event, connection.caller);
  return event;
}

void AccessLog::add_ending(audit::Event& event, const Outcome& outcome, const Traffic& traffic) const {
  event.number("sent", traffic.sent).number("received", traffic.received);
  if (!outcome.reason.empty()) event.text("reason", outcome.reason);
  if (!outcome.error.empty())
    event.text("error", secrets::without_placed_credentials(credentials_.redact_host(outcome.error)));
  if (!outcome.fix.empty())
    event.text("fix", secrets::without_placed_credentials(credentials_.redact_host(outcome.fix)));
}

void AccessLog::lookup(std::string_view name, bool is_allowed, const Caller& caller) {
  audit::Event event("dns", is_allowed ? audit::Decision::allow : audit::Decision::deny);
  event.text("host", credentials_.redact_host(lower(credentials_.redact(name))));
  name_caller(event, caller);
  sink_.record(event);
}

Task<> AccessLog::request_start(const RequestRecord& request) {
  audit::Event event = describe("request_start", request);
  event.number("head_size", request.head_size);
  starts_.emplace(request.id, std::move(event));
  co_await yield();
  write_starts();
}

// After a failure they stay, so that each of their requests meets it.
void AccessLog::write_starts() {
  size_t left = starts_.size();
  for (const auto& [id, event] : starts_) --left > 0 ? sink_.record(event) : sink_.record_now(event);
  starts_.clear();
}

void AccessLog::scrub(const RequestRecord& request, const Scrub& scrub) {
  audit::Event event("scrub", scrub.action == "refuse" ? audit::Decision::deny : audit::Decision::allow);
  event.number("id", request.id).text("host", credentials_.redact_host(request.origin.host.str()));
  event.text("direction", scrub.direction).text("where", scrub.where);
  event.text(scrub.is_bound ? "secret" : "format", scrub.name).text("action", scrub.action);
  sink_.record(event);
}

void AccessLog::connection_start(const ConnectionRecord& connection) {
  sink_.record_now(describe("connect_start", connection));
}

void AccessLog::signature(std::string_view key, std::string_view operation, audit::Decision decision) {
  audit::Event event("ssh_agent", decision);
  event.text("operation", operation);
  if (!key.empty()) event.text("key", key);
  sink_.record_now(event);
}

void AccessLog::request_end(const RequestRecord& request) noexcept {
  record_quietly([&] {
    if (starts_.contains(request.id)) write_starts();
    audit::Event event = describe("request", request);
    event.number("status", request.status).text("protocol", request.protocol);
    add_ending(event, request, request.traffic);
    if (request.tokens.total() > 0)
      event.number("input_tokens", request.tokens.input).number("output_tokens", request.tokens.output);
    sink_.record(event);
  });
}

void AccessLog::connection_end(const ConnectionRecord& connection) noexcept {
  record_quietly([&] {
    audit::Event event = describe("connect", connection);
    add_ending(event, connection, connection.traffic);
    sink_.record(event);
  });
}

}  // namespace escrow::netproxy
