#include "approvals/pending.h"

#include <array>
#include <chrono>

#include "approvals/encoding.h"
#include "approvals/outbox.h"
#include "approvals/outbox_sender.h"
#include "approvals/session_rules.h"
#include "audit/log_writer.h"
#include "base/text.h"
#include "netproxy/http/coding.h"
#include "session/control.h"

namespace escrow::approvals {
namespace {

using session::ask_running_session;
using session::Session;

// The outbox of a session that is not running, open to change.
struct Ended {
  explicit Ended(const Session& session)
      : lock(session.lock(Session::Purpose::change)), log(session.log_path()), sender(session, log) {}

  session::Lock lock;
  audit::LogWriter log;
  OutboxSender sender;
};

// A run that is only starting or ending has no socket, and no question either.
std::vector<Pending> questions_of(const Session& session) {
  std::vector<Pending> questions;
  std::string reply;
  try {
    if (session.running()) reply = ask_running_session(session, "questions", "");
  } catch (const Error& error) {
    if (error.code() != ENOENT && error.code() != ECONNREFUSED && error.code() != ECONNRESET) throw;
  }
  for (const std::string_view line : split(reply, '\n')) {
    if (!line.empty()) questions.push_back(decode(line, "the running session's reply").pending);
  }
  return questions;
}

}  // namespace

std::string_view Pending::state_name() const {
  constexpr auto kNames =
      std::to_array<std::string_view>({"asking", "held", "unknown", "rejected", "unreadable"});
  return kNames.at(static_cast<size_t>(state));
}

std::string Pending::title() const {
  if (is_request()) {
    return fmt::format("{} {}://{}{}", request.method, request.origin.tls ? "https" : "http",
                       request.origin.authority(), request.target);
  }
  if (is_unreadable())
    return fmt::format("a request whose file cannot be read; `escrow deny {}` drops it", id);
  if (argv.empty()) return "connect " + request.origin.host.with_port(request.origin.port);
  std::string text = "run";
  for (const std::string& word : argv) text += ' ' + shell_word(word);
  return text;
}

JsonObject Pending::json() const {
  JsonObject json;
  json.text("id", id).text("kind", is_held() ? "hold" : "ask").text("state", state_name());
  json.texts("reasons", reasons);
  if (is_unreadable()) return json;
  if (request.pid != 0) json.number("pid", request.pid).text("program", request.program);
  if (!argv.empty()) return json.texts("argv", argv).text("cwd", cwd);
  json.text("host", request.origin.host.str()).number("port", request.origin.port);
  if (!is_request()) return json;
  const size_t mark = request.target.find('?');
  json.text("method", request.method).text("scheme", request.origin.tls ? "https" : "http");
  json.text("path", request.target.substr(0, mark));
  if (mark != std::string::npos) json.text("query", request.target.substr(mark + 1));
  std::vector<std::string> headers;
  for (const netproxy::Field& field : request.fields) headers.push_back(field.name + ": " + field.value);
  return json.texts("headers", headers).number("size", size);
}

std::vector<Pending> list(const Session& session) {
  std::vector<Pending> all = questions_of(session);
  std::ranges::move(Outbox(session).list(), std::back_inserter(all));
  return all;
}

Pending read(const Session& session, std::string_view id) {
  const Outbox outbox(session);
  Pending pending =
      outbox.has(id) || !session.running()
          ? outbox.show(id)
          : decode(ask_running_session(session, "read", id), "the running session's reply").pending;
  netproxy::BufferedRequest& request = pending.request;
  if (auto plain = netproxy::unpacked(request.fields, request.body, netproxy::kLargestGatedBody))
    request.body = std::move(*plain);
  return pending;
}

void edit(const Session& session, std::string_view id, std::string_view body) {
  if (body.size() > netproxy::kLargestGatedBody)
    fail_usage("the new body is larger than {}", byte_size(netproxy::kLargestGatedBody));
  if (!session.running()) return Ended(session).sender.edit(id, body);
  ask_running_session(session, "edit", fmt::format("{} {}", id, body));
}

std::string approve(const Session& session, std::string_view id, bool always) {
  if (always && Outbox(session).has(id))
    fail_usage(
        "--always is for questions, and {} is held; to send such requests at once, drop the --hold rule", id);
  if (!session.running()) return Ended(session).sender.send(id);
  if (always) return ask_running_session(session, "approve-always", id);
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return ask_running_session(session, "approve", fmt::format("{} {}", id, now));
}

void deny(const Session& session, std::string_view id) {
  if (!session.running()) return Ended(session).sender.drop(id);
  ask_running_session(session, "deny", id);
}

void allow(const Session& session, std::string_view rule) {
  if (session.running()) {
    ask_running_session(session, "allow", rule);
    return;
  }
  Ended ended(session);
  store_rule(session, ended.lock, rule, ended.log);
}

}  // namespace escrow::approvals
