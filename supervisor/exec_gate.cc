#include "supervisor/exec_gate.h"

#include <poll.h>

#include "base/at_exit.h"
#include "base/text.h"
#include "secrets/log_text.h"
#include "shim/terminal/messages.h"

namespace escrow::supervisor {
namespace {

using sandbox::Launch;

constexpr size_t kMostShownBytes = 32 << 10;
constexpr int kCheckMilliseconds = 200;  // nothing tells of a process that is killed while it waits
constexpr std::chrono::seconds kPrecedentLasts{2};

std::vector<std::string> operands_of(const Launch& launch) {
  return {launch.arguments.begin() + (launch.arguments.empty() ? 0 : 1), launch.arguments.end()};
}

bool is_readable(int fd) {
  pollfd event = {fd, POLLIN};
  return ::poll(&event, 1, 0) > 0;
}

}  // namespace

ExecGate::ExecGate(sandbox::Launches launches, const rules::Gates& rules,
                   const secrets::Credentials& credentials, approvals::Queue& queue, audit::Sink& log,
                   FailureMonitor& monitor)
    : launches_(std::move(launches)), rules_(rules), credentials_(credentials), queue_(queue), log_(log) {
  if (!launches_.are_seen()) {
    constexpr std::string_view kWhy =
        "escrow runs under another program's seccomp listener, and Linux allows one";
    if (!rules.commands.empty())
      fail("the rules of [commands] cannot be kept: {}. Drop them, or run it elsewhere", kWhy);
    terminal::warn(fmt::format("the log will lack the programs that are started: {}", kWhy));
    return;
  }
  thread_ = monitor.start_thread("exec", "No more programs could start", [this] {
    const AtExit hang_up([this] { launches_.stop(); });  // or the exec monitor could wait for ever to send
    serve();
  });
}

ExecGate::~ExecGate() {
  if (!thread_.joinable()) return;
  launches_.stop();
  thread_.join();
}

void ExecGate::serve() {
  while (true) {
    if (!waiting_.empty()) {
      std::vector<pollfd> events = {{launches_.fd(), POLLIN}};
      for (const Waiting& each : waiting_) events.push_back({each.question->fd(), POLLIN});
      check(uninterrupted([&] { return ::poll(events.data(), events.size(), kCheckMilliseconds); }),
            "cannot wait for an answer");
      collect_answers();
      if (events[0].revents == 0) continue;
    }
    std::optional<Launch> launch = launches_.next();
    if (!launch) return;
    judge(std::move(*launch));
  }
}

void ExecGate::judge(Launch launch) {
  const rules::CommandRule* const rule = rules_.rule_for(launch.program, launch.arguments);
  if (!rule) return conclude(launch, nullptr, true);
  std::erase_if(precedents_, [](const auto& each) { return each.second.until < Clock::now(); });
  const auto known = precedents_.find(launch.pid);
  if (known != precedents_.end() && known->second.rule == rule &&
      known->second.operands == operands_of(launch))
    return known->second.allowed ? conclude(launch, rule, true) : launches_.answer(launch, false);
  if (rule->denies()) return conclude(launch, rule, false);
  ask(std::move(launch), *rule);
}

void ExecGate::ask(Launch launch, const rules::CommandRule& rule) {
  const netproxy::Reason reason = {"command " + rule.name(),
                                   fmt::format("the rule '{}' ({})", rule.name(), rule.source())};
  approvals::Pending pending = {
      .request = {.pid = launch.pid, .program = launch.program},
      .argv = shown(launch.arguments.empty() ? std::vector{launch.program} : launch.arguments),
      .cwd = launch.cwd};
  try {
    std::unique_ptr<netproxy::Question> question = queue_.ask(std::move(pending), {reason});
    const Clock::time_point deadline = Clock::now() + question->patience();
    waiting_.push_back({std::move(launch), &rule, std::move(question), deadline});
  } catch (const Error&) {
    conclude(launch, &rule, false);
  }
}

void ExecGate::collect_answers() {
  std::erase_if(waiting_, [&](Waiting& each) {
    if (!launches_.still_waits(each.launch)) return true;
    if (!is_readable(each.question->fd()) && Clock::now() < each.deadline) return false;
    conclude(each.launch, each.rule, each.question->close().kind == netproxy::Answer::Kind::approved);
    return true;
  });
}

void ExecGate::conclude(const Launch& launch, const rules::CommandRule* rule, bool allowed) {
  const audit::Exec event = {.decision = allowed ? audit::Decision::allow : audit::Decision::deny,
                             .argv = secrets::fit_for_log(credentials_, shown(launch.arguments)),
                             .cwd = credentials_.redact(launch.cwd),
                             .rule = rule ? rule->name() : "",
                             .process = {launch.pid, credentials_.redact(launch.program)},
                             .ppid = launch.parent};
  try {
    log_.record(event);
  } catch (const Error&) {
    allowed = false;
  }
  if (rule) precedents_[launch.pid] = {rule, operands_of(launch), allowed, Clock::now() + kPrecedentLasts};
  launches_.answer(launch, allowed);
}

// Without credentials, and with a note in place of the end of a very long list.
std::vector<std::string> ExecGate::shown(const std::vector<std::string>& arguments) const {
  std::vector<std::string> words;
  size_t room = kMostShownBytes;
  size_t left_out = 0;
  for (const std::string& argument : arguments) {
    if (room == 0) {
      left_out += argument.size() + 1;
      continue;
    }
    const std::string word = credentials_.redact(argument);
    left_out += word.size() - words.emplace_back(word.substr(0, room)).size();
    room -= std::min(room, word.size() + 1);
  }
  if (left_out > 0) words.push_back(fmt::format("[escrow: {} more]", byte_size(left_out)));
  return words;
}

}  // namespace escrow::supervisor
