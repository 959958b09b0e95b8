#include "review/history/activity.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "audit/encoding.h"
#include "base/error.h"
#include "base/json_reader.h"
#include "base/text.h"
#include "review/history/phrases.h"
#include "session/workspace.h"

namespace escrow::review {
namespace {

constexpr size_t kMostMoments = 20'000;
constexpr size_t kMostLines = 20;
constexpr size_t kEventsAtOnce = 20'000;

// Its type and all its keys.
std::string spelled_out(const audit::Record& record) {
  constexpr size_t kLeadingKeys = 3;  // seq, time and type
  std::string text(record.type_name());
  const FlatJson json(record.line());
  for (const FlatJson::Member& member : json.members() | std::views::drop(kLeadingKeys)) {
    if (const auto values = member.texts(); !values.empty())
      text += fmt::format("  {}={}", member.key, join(values, ","));
  }
  return text;
}

// An event in words. Empty for a kind that has none.
struct EventInWords {
  std::string operator()(const audit::Approval& event) const {
    constexpr std::array kVerbs = {"asked about",
                                   "held",
                                   "you edited",
                                   "you approved",
                                   "you approved, from now on,",
                                   "you refused",
                                   "nobody answered about",
                                   "the command stopped waiting for"};
    const std::string subject = !event.argv.empty() ? command_line(event.argv)
                                : event.method.empty()
                                    ? fmt::format("{}:{}", event.host, event.port)
                                    : fmt::format("{} {}{}", event.method, event.host, event.path);
    const auto index = static_cast<size_t>(event.action);
    return index < kVerbs.size() ? fmt::format("{} {}", kVerbs.at(index), subject) : "";
  }
  std::string operator()(const audit::RuleAdded& event) const {
    const std::string grant = !event.allow.empty()     ? "--allow " + event.allow
                              : !event.publish.empty() ? "--publish " + event.publish
                              : !event.forward.empty() ? "--forward " + event.forward
                              : !event.hide.empty()    ? "--hide " + event.hide
                              : !event.scratch.empty() ? "--scratch " + event.scratch
                                                       : "--read " + event.read;
    return (event.revoked ? "you took back " : "you added ") + grant;
  }
  std::string operator()(const audit::Exit& event) const {
    return event.signal != 0 ? fmt::format("the command was ended by signal {}", event.signal)
                             : fmt::format("the command ended with exit code {}", event.code);
  }
  std::string operator()(const audit::ClosedPort& event) const {
    return fmt::format("port {0} of your localhost is closed to it; to open: --forward {0}", event.port);
  }
  std::string operator()(const audit::Run& event) const {
    return event.argv.empty() ? "the session started" : "run " + command_line(event.argv);
  }
  std::string operator()(const audit::Exec& event) const { return command_line(event.argv); }
  std::string operator()(const audit::Limit& event) const { return describe_limit(event); }
  std::string operator()(const audit::Scrub& event) const { return describe_scrub(event); }
  std::string operator()(const audit::Editor& event) const {
    return "kept from the editor: " + kept_from_editor(event);
  }
  std::string operator()(const audit::Commit& event) const {
    return "you committed " + counted(event.changes, "change");
  }
  std::string operator()(const audit::Discard& event) const {
    return "you discarded " + counted(event.changes, "change");
  }
  std::string operator()(const audit::Undo& event) const {
    return "you undid a commit of " + counted(event.changes, "change");
  }
  std::string operator()(const audit::Checkpoint& event) const { return "checkpoint " + event.name; }
  std::string operator()(const audit::Rewind& event) const { return "you rewound to " + event.name; }
  std::string operator()(const audit::Import& event) const {
    return "you imported this session from " + event.workspace;
  }
  std::string operator()(const audit::Turn& event) const { return fmt::format("turn {} began", event.turn); }
  std::string operator()(const audit::Fork& event) const { return "forked as " + join(event.sessions, ", "); }
  std::string operator()(const audit::SshAgent& event) const {
    constexpr std::array kRequests = {"list its keys", "sign with ", "change its keys"};
    return fmt::format("asked your SSH agent to {}{}", kRequests.at(static_cast<size_t>(event.operation)),
                       event.key);
  }
  std::string operator()(const audit::Login& event) const {
    constexpr std::array kStates = {"is being refreshed", "was refreshed and saved",
                                    "could not be refreshed: ", "was fresh in your file"};
    return fmt::format("the login {} {}{}", event.name, kStates.at(static_cast<size_t>(event.action)),
                       event.error);
  }
  std::string operator()(const audit::Gap& event) const { return "the log has a gap: " + event.error; }
  std::string operator()(const auto& /*other*/) const { return ""; }
};

Activity::Moment moment_at(const audit::Record& record, Activity::Lane lane, const audit::Process& process,
                           std::string text) {
  return {.seq = record.seq(),
          .time = record.time(),
          .lane = lane,
          .program = std::string(process.name()),
          .lines = {std::move(text)},
          .outcome = record.is_denied() ? Activity::Outcome::denied : Activity::Outcome::done};
}

Activity::Moment moment_of(const Contact& contact) {
  using Outcome = Activity::Outcome;
  const audit::Traffic& traffic = contact.traffic();
  const audit::Completion& end = contact.completion();
  const audit::Request* const request = contact.request();
  const bool is_held = traffic.decision == audit::Decision::hold;
  const Outcome outcome = contact.is_denied()                 ? Outcome::denied
                          : !contact.has_ended()              ? Outcome::unfinished
                          : end.reason != audit::Reason::none ? Outcome::failed
                                                              : Outcome::done;
  std::string text = request ? fmt::format("{} {}{}", request->method, request->place(), request->path)
                             : "connect " + traffic.place();
  if (const auto phrases = contact.phrases(); !phrases.empty())
    text = fmt::format("{}: {}", rules::sentence_of(phrases, contact.has_succeeded()), text);
  // The status of a refusal is escrow's, and must not pass for the server's.
  if (is_held) text += "  held";
  if (!is_held && outcome == Outcome::done && request && request->status != 0)
    text += fmt::format("  {}", request->status);
  return {.seq = contact.seq,
          .time = contact.started,
          .lane = Activity::Lane::request,
          .program = std::string(traffic.process.name()),
          .lines = {std::move(text)},
          .outcome = outcome,
          .reason = end.error.empty() ? std::string(audit::name_of(end.reason)) : end.error,
          .remedy = {end.fix, end.fix_for("--allow").value_or("")},
          .is_request = request != nullptr};
}

void count_contact(std::map<std::string, Activity::Host>& hosts, const Contact& contact,
                   const Activity::Moment& moment) {
  Activity::Host& host = hosts[contact.traffic().place()];
  const bool is_held = contact.traffic().decision == audit::Decision::hold;
  ++(is_held ? host.held : contact.is_denied() ? host.denied : host.allowed);
  if (moment.outcome == Activity::Outcome::failed) ++host.failed;
  if (moment.outcome == Activity::Outcome::unfinished) ++host.unfinished;
  if (!moment.remedy.flag.empty()) host.remedy = moment.remedy;
  host.sent += contact.completion().sent;
  host.received += contact.completion().received;
}

}  // namespace

Activity::Activity(AbsolutePath log, AbsolutePath workspace)
    : log_(std::move(log)), workspace_(std::move(workspace)), contacts_([this](const Contact& contact) {
        Moment moment = moment_of(contact);
        count_contact(hosts_, contact, moment);
        add_moment(std::move(moment));
      }) {}

bool Activity::read_on() {
  if (!reader_) reader_.emplace(log_);
  for (size_t count = 0; count < kEventsAtOnce; ++count) {
    const std::optional<std::string_view> line = reader_->next();
    if (!line) return false;
    add(audit::Record(*line));
  }
  return true;
}

std::vector<Activity::Moment> Activity::find(const std::function<bool(const Moment&)>& wanted) const {
  std::vector<Moment> found;
  std::ranges::copy_if(notable_, std::back_inserter(found), wanted);
  std::ranges::copy_if(moments_, std::back_inserter(found), wanted);
  for (const Contact& contact : contacts_.unfinished()) {
    if (Moment moment = moment_of(contact); wanted(moment)) found.push_back(std::move(moment));
  }
  std::ranges::stable_sort(found, {}, &Moment::time);
  return found;
}

std::map<std::string, Activity::Host> Activity::hosts() const {
  std::map<std::string, Host> all = hosts_;
  for (const Contact& contact : contacts_.unfinished()) count_contact(all, contact, moment_of(contact));
  return all;
}

void Activity::add(const audit::Record& record) {
  using audit::Type;
  contacts_.add(record);
  const Type type = record.type();
  if (type == Type::dns || type == Type::recording || type == Type::step || type == Type::usage ||
      audit::is_traffic(type) || (type == Type::read && !record.is_denied()))
    return;
  if (audit::is_file_event(type)) return add_write(record);

  const audit::Event event = record.event();
  std::string text = std::visit(EventInWords(), event);
  if (type == Type::run) commands_.begin_run();
  if (const auto* turn = std::get_if<audit::Turn>(&event)) commands_.note_prompt(turn->process);
  if (const auto* exec = std::get_if<audit::Exec>(&event)) {
    const CommandTracker::Started started = commands_.note_exec(*exec);
    if (started.role == CommandTracker::Role::command) text = "$ " + started.command;
  }
  Moment moment =
      moment_at(record, type == Type::exec ? Lane::command : Lane::session, audit::subject_of(event).process,
                text.empty() ? spelled_out(record) : std::move(text));
  if (const auto* approval = std::get_if<audit::Approval>(&event)) moment.reason = approval->why;
  if (const auto* exec = std::get_if<audit::Exec>(&event); exec && record.is_denied())
    moment.reason = "by the rule " + exec->rule;
  if (const auto* rule = std::get_if<audit::RuleAdded>(&event)) {
    added_rules_.erase(rule->allow);
    if (!rule->revoked) added_rules_.insert(rule->allow);
  }
  add_moment(std::move(moment));
}

void Activity::add_write(const audit::Record& record) {
  const auto event = record.as<audit::FileEvent>();
  const auto name = [&](const std::string& path) {
    return path.starts_with('/') ? session::name_in(workspace_, AbsolutePath(path)) : path;
  };
  std::string text = fmt::format("{} {}", record.type_name(), name(event.path));
  if (!event.to.empty()) text += " -> " + name(event.to);
  Moment moment = moment_at(record, Lane::write, event.process, std::move(text));
  if (record.is_denied())
    moment.reason = event.type == audit::Type::read ? "it is hidden" : "it may not be changed";

  const bool is_repeat =
      std::exchange(last_written_, event.path) == event.path && event.type == audit::Type::write;
  Moment* const last = moments_.empty() ? nullptr : &moments_.back();
  if (last == nullptr || last->lane != Lane::write || last->program != moment.program ||
      last->reason != moment.reason || moment.time - last->time >= 1000)
    return add_moment(std::move(moment));
  if (is_repeat) return;
  tally(moment);
  if (++last->count <= kMostLines) last->lines.push_back(std::move(moment.lines[0]));
}

void Activity::add_moment(Moment moment) {
  tally(moment);
  moments_.push_back(std::move(moment));
  if (moments_.size() <= kMostMoments) return;
  Moment& oldest = moments_.front();
  if ((oldest.outcome != Outcome::done || oldest.lane == Lane::session) && notable_.size() < kMostMoments)
    notable_.push_back(std::move(oldest));
  moments_.pop_front();
  ++forgotten_;
}

void Activity::tally(const Moment& moment) {
  Tally& counts = seconds_[moment.time / 1000].at(static_cast<size_t>(moment.lane));
  ++counts.count;
  if (moment.outcome == Outcome::denied) ++counts.denied;
}

}  // namespace escrow::review
