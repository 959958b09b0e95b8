#include "audit/encoding.h"

#include <algorithm>
#include <concepts>

#include "audit/member_codec.h"
#include "audit/words.h"

namespace escrow::audit {
namespace {

// `T` for decoding, `const T` for encoding.
template <typename E, typename T>
concept Is = std::same_as<std::remove_const_t<E>, T>;

void members(auto& io, Is<Process> auto& process) {
  io("pid", process.pid, process.pid != 0);
  io("program", process.program, process.pid != 0);
  io.marker("by", process.is_persons, "person");
}

void members(auto& io, Is<Completion> auto& end) {
  io("sent", end.sent);
  io("received", end.received);
  io.if_set("reason", end.reason);
  io.if_set("error", end.error);
  io.if_set("fix", end.fix);
}

void members(auto& io, Is<FileEvent> auto& event) {
  io.derived("type", event.type);
  io("decision", event.decision);
  io("path", event.path);
  io.if_set("to", event.to);
  io.if_set("directory", event.directory);
  io("exchange", event.exchange);
  members(io, event.process);
}

void members(auto& io, Is<Exec> auto& event) {
  io.derived("type", Type::exec);
  io("decision", event.decision);
  io("argv", event.argv);
  io("cwd", event.cwd);
  io.if_set("rule", event.rule);
  members(io, event.process);
  io("ppid", event.ppid);
}

void members(auto& io, Is<Dns> auto& event) {
  io.derived("type", Type::dns);
  io("decision", event.decision);
  io("host", event.host);
  members(io, event.process);
}

void members(auto& io, Is<ClosedPort> auto& event) {
  io.derived("type", Type::closed_port);
  io.derived("decision", Decision::deny);
  io("host", event.host);
  io("port", event.port);
  io.derived("fix", fmt::format("--forward {}", event.port));
}

void members(auto& io, Is<Connection> auto& event) {
  io.derived("type", event.completion ? Type::connect : Type::connect_start);
  io("decision", event.decision);
  io.keyed(event.host, event.is_address, "address", "host");
  io("port", event.port);
  io("protocol", event.protocol);
  io("rule", event.rule);
  members(io, event.process);
  if (event.completion) members(io, *event.completion);
}

void members(auto& io, Is<Request> auto& event) {
  io.derived("type", event.completion ? Type::request : Type::request_start);
  io("decision", event.decision);
  io("id", event.id);
  io("method", event.method);
  io.either("scheme", event.tls, "https", "http");
  io("host", event.host);
  io("port", event.port);
  io("path", event.path);
  io("query", event.query);
  io.if_set("operations", event.operations);
  io("rule", event.rule);
  io("secrets", event.secrets);
  io.if_set("recording", event.recording);
  members(io, event.process);
  if (!event.completion) return io("head_size", event.head_size);
  io("status", event.status);
  io("protocol", event.protocol);
  members(io, *event.completion);
  const bool has_tokens = event.input_tokens > 0 || event.output_tokens > 0;
  io("input_tokens", event.input_tokens, has_tokens);
  io("output_tokens", event.output_tokens, has_tokens);
  io.if_set("replies", event.replies);
}

void members(auto& io, Is<Usage> auto& event) {
  io.derived("type", Type::usage);
  io("id", event.id);
  io("host", event.host);
  io("port", event.port);
  io("model", event.model);
  io.if_set("tier", event.tier);
  io("input_tokens", event.tokens.input);
  io("cached_tokens", event.tokens.cached);
  io("cache_write_tokens", event.tokens.cache_write);
  io.if_set("cache_write_1h_tokens", event.tokens.cache_write_1h);
  io("output_tokens", event.tokens.output);
  io.if_set("estimated", event.is_estimate);
}

void members(auto& io, Is<Scrub> auto& event) {
  io.derived("type", Type::scrub);
  io.derived("decision", event.action == Scrub::Action::refuse ? Decision::deny : Decision::allow);
  io("id", event.id);
  io("host", event.host);
  io("direction", event.direction);
  io("where", event.where);
  io.keyed(event.name, event.is_bound, "secret", "format");
  io("action", event.action);
}

void members(auto& io, Is<Recorded> auto& event) {
  io.derived("type", Type::recording);
  io("file", event.file);
  io("offset", event.offset);
  io("size", event.size);
  io("sha256", event.hash);
  io.if_set("full", event.is_full);
}

void members(auto& io, Is<SshAgent> auto& event) {
  io.derived("type", Type::ssh_agent);
  io("decision", event.decision);
  io("operation", event.operation);
  io.if_set("key", event.key);
}

void members(auto& io, Is<Editor> auto& event) {
  io.derived("type", Type::editor);
  io.derived("decision", Decision::deny);
  io("reason", event.reason);
  io.if_set("method", event.method);
  io.if_set("path", event.path);
  io.if_set("argv", event.argv);
}

void members(auto& io, Is<Login> auto& event) {
  io.derived("type", Type::login);
  io("name", event.name);
  io("action", event.action);
  io("path", event.path);
  io.if_set("host", event.host);
  io.if_set("error", event.error);
}

void members(auto& io, Is<Approval> auto& event) {
  io.derived("type", Type::approval);
  io("decision", event.decision);
  io("id", event.id);
  io("kind", event.kind);
  io("action", event.action);
  io("host", event.host, event.argv.empty());
  io("port", event.port, event.argv.empty());
  io.if_set("argv", event.argv);
  io("method", event.method, !event.method.empty());
  io("path", event.path, !event.method.empty());
  io.if_set("operations", event.operations);
  io("why", event.why, event.decision == Decision::hold);
  members(io, event.process);
}

void members(auto& io, Is<RuleAdded> auto& event) {
  io.derived("type", Type::rule);
  io.if_set("allow", event.allow);
  io.if_set("publish", event.publish);
  io.if_set("forward", event.forward);
  io.if_set("read", event.read);
  io.if_set("hide", event.hide);
  io.if_set("scratch", event.scratch);
  io.if_set("revoked", event.revoked);
}

void members(auto& io, Is<Limit> auto& event) {
  io.derived("type", Type::limit);
  io("limit", event.resource);
  io("value", event.value);
  io.if_set("killed", event.killed);
  io.if_set("model", event.model);
}

void members(auto& io, Is<Run> auto& event) {
  io.derived("type", Type::run);
  io("argv", event.argv);
  io("cwd", event.cwd);
  io("flags", event.flags);
  io.if_set("dropped", event.dropped);
  io.if_set("turn", event.turn);
  io.if_set("direct", event.direct);
}

void members(auto& io, Is<Turn> auto& event) {
  io.derived("type", Type::turn);
  io("turn", event.turn);
  io("id", event.id);
  io.if_set("message", event.message);
  members(io, event.process);
}

void members(auto& io, Is<Step> auto& event) {
  io.derived("type", Type::step);
  io("turn", event.turn);
  io("step", event.step);
}

void members(auto& io, Is<Exit> auto& event) {
  io.derived("type", Type::exit);
  io("code", event.code);
  io.if_set("signal", event.signal);
}

void members(auto& io, Is<Commit> auto& event) {
  io.derived("type", Type::commit);
  io("changes", event.changes);
  io("paths", event.paths);
  io.if_set("remaining", event.remaining);
}

void members(auto& io, Is<Discard> auto& event) {
  io.derived("type", Type::discard);
  io("changes", event.changes);
  io("paths", event.paths);
  io.if_set("remaining", event.remaining);
  io.if_set("requests", event.requests);
}

void members(auto& io, Is<Undo> auto& event) {
  io.derived("type", Type::undo);
  io("changes", event.changes);
}

void members(auto& io, Is<Checkpoint> auto& event) {
  io.derived("type", Type::checkpoint);
  io("name", event.name);
}

void members(auto& io, Is<Rewind> auto& event) {
  io.derived("type", Type::rewind);
  io("name", event.name);
  io.if_set("paths", event.paths);
}

void members(auto& io, Is<Fork> auto& event) {
  io.derived("type", Type::fork);
  io("sessions", event.sessions);
  io.if_set("from", event.from);
}

void members(auto& io, Is<Import> auto& event) {
  io.derived("type", Type::import);
  io("session", event.session);
  io("workspace", event.workspace);
  io("recordings", event.has_recordings);
}

void members(auto& io, Is<Gap> auto& event) {
  io.derived("type", Type::gap);
  io("error", event.error);
}

void members(auto& /*io*/, Is<Unknown> auto& /*event*/) {}

// An event of this type with nothing filled in.
Event blank(Type type) {
  switch (type) {
    case Type::read:
    case Type::write:
    case Type::create:
    case Type::remove:
    case Type::rename:
    case Type::chmod:
      return FileEvent{type};
    case Type::exec:
      return Exec();
    case Type::dns:
      return Dns();
    case Type::closed_port:
      return ClosedPort();
    case Type::connect:
      return Connection{{.completion = Completion()}};
    case Type::connect_start:
      return Connection();
    case Type::request:
      return Request{{.completion = Completion()}};
    case Type::request_start:
      return Request();
    case Type::scrub:
      return Scrub();
    case Type::usage:
      return Usage();
    case Type::recording:
      return Recorded();
    case Type::ssh_agent:
      return SshAgent();
    case Type::editor:
      return Editor();
    case Type::login:
      return Login();
    case Type::approval:
      return Approval();
    case Type::rule:
      return RuleAdded();
    case Type::limit:
      return Limit();
    case Type::run:
      return Run();
    case Type::turn:
      return Turn();
    case Type::step:
      return Step();
    case Type::exit:
      return Exit();
    case Type::commit:
      return Commit();
    case Type::discard:
      return Discard();
    case Type::undo:
      return Undo();
    case Type::checkpoint:
      return Checkpoint();
    case Type::rewind:
      return Rewind();
    case Type::fork:
      return Fork();
    case Type::import:
      return Import();
    case Type::gap:
      return Gap();
    case Type::unknown:
      break;
  }
  return Unknown();
}

}  // namespace

std::string encode(const Event& event) {
  Encoder encoder;
  std::visit([&](const auto& each) { members(encoder, each); }, event);
  return std::move(encoder.json).members();
}

Event decode(Type type, const FlatJson& json) {
  Event event = blank(type);
  Decoder decoder(json);
  std::visit([&](auto& each) { members(decoder, each); }, event);
  return event;
}

std::span<const std::string_view> type_names() {
  return kWords<Type>;
}

Type type_named(std::string_view name) {
  return static_cast<Type>(std::ranges::find(kWords<Type>, name) - kWords<Type>.begin());
}

std::string_view name_of(Type type) {
  return word_for(type);
}

std::string_view name_of(Decision decision) {
  return word_for(decision);
}

std::string_view name_of(Reason reason) {
  return word_for(reason);
}

std::string_view name_of(Limit::Resource resource) {
  return word_for(resource);
}

}  // namespace escrow::audit
