#include "sandbox/sandbox.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <iterator>

#include "sandbox/namespaces.h"

namespace escrow::sandbox {

Sandbox::Sandbox(char** argv) {
  // If our parent left this ignored, no process here could learn how its child ended.
  std::signal(SIGCHLD, SIG_DFL);
  {
    auto [calls, inner_calls] = Channel::make_pair();
    auto [news, inner_news] = Channel::make_pair();
    child_ = check(::fork(), "cannot start the sandbox");
    if (child_ == 0) run_namespaces(argv, inner_calls, inner_news);
    calls_ = std::move(calls);
    news_ = std::move(news);
  }
  try {
    admit(child_, calls_);
  } catch (const Error& error) {
    failure_ = error;
  }
}

Sandbox::Devices Sandbox::take_devices() {
  if (failure_) throw Error(*failure_);
  std::vector<Fd> fds = calls_.receive_answer().fds;
  Message started = calls_.receive_answer();
  init_ = started.numbers.at(0);
  Devices devices = {std::move(fds.at(0))};
  if (!started.fds.empty())
    devices.launches = {std::move(started.fds.at(0)), Channel(std::move(started.fds.at(1)))};
  std::move(fds.begin() + 1, fds.end(), std::back_inserter(devices.capture));
  return devices;
}

Sandbox::Gauges Sandbox::build_root(std::vector<std::string> mounted_back) {
  std::vector<Fd> fds = call({.kind = Message::Kind::build_root, .words = std::move(mounted_back)}).fds;
  Gauges gauges = {std::move(fds.at(0)), std::move(fds.at(1))};
  std::move(fds.begin() + 2, fds.end(), std::back_inserter(gauges.tmp_settings));
  return gauges;
}

void Sandbox::limit_processes(uint64_t most) {
  call({Message::Kind::limit_processes, {static_cast<int32_t>(std::min<uint64_t>(most, INT32_MAX))}});
}

OuterEnds Sandbox::open_streams(const std::array<Stream, 3>& streams) {
  Message message = {Message::Kind::open_streams};
  for (const Stream stream : streams) message.numbers.push_back(static_cast<int32_t>(stream));
  std::vector<Fd> fds = call(message).fds;

  OuterEnds ends;
  size_t next = 0;
  if (std::ranges::count(streams, Stream::terminal) > 0) ends.terminal = std::move(fds.at(next++));
  for (size_t i = 0; i < streams.size(); ++i) {
    if (streams[i] == Stream::pipe) ends.pipes[i] = std::move(fds.at(next++));
  }
  return ends;
}

void Sandbox::start(const Command& command, bool foreground) {
  Message message = {Message::Kind::start,
                     {foreground, static_cast<int32_t>(command.arguments.size()), command.may_wait},
                     {command.directory.str()}};
  message.words.insert(message.words.end(), command.arguments.begin(), command.arguments.end());
  message.words.insert(message.words.end(), command.variables.begin(), command.variables.end());
  if (const int code = call(message).numbers.at(0)) {
    throw ExecError(system_failure(code, "cannot run " + command.arguments.at(0)).what(), code);
  }
}

Fd Sandbox::make_socket(int family, int type) {
  return std::move(call({Message::Kind::make_socket, {family, type}}).fds.at(0));
}

Fd Sandbox::listen(const AbsolutePath& path) {
  return std::move(call({.kind = Message::Kind::listen, .words = {path.str()}}).fds.at(0));
}

void Sandbox::signal(int number, bool whole_job) {
  tell({Message::Kind::signal, {number, whole_job}});
}

void Sandbox::terminate_all() {
  tell({Message::Kind::terminate_all});
}

void Sandbox::resume(bool foreground) {
  tell({Message::Kind::resume, {foreground}});
}

std::optional<Sandbox::News> Sandbox::next_news() {
  const std::optional<Message> message = news_.receive();
  if (!message) {
    try {
      // A process that fails sends its reason as an answer. One that is killed sends none, which throws too.
      const std::lock_guard lock(mutex_);
      calls_.receive_answer();
    } catch (const Error& error) {
      if (!killed_) failure_ = error;
    }
    return std::nullopt;
  }
  const int number = message->numbers.at(0);
  if (message->kind == Message::Kind::stopped) return News{false, number, 0};
  if (WIFSIGNALED(number)) return News{true, WTERMSIG(number), 128 + WTERMSIG(number)};
  return News{true, 0, WEXITSTATUS(number)};
}

void Sandbox::kill() {
  killed_ = true;
  calls_.shut_down();
}

void Sandbox::end() {
  if (child_ < 0) return;
  kill();
  uninterrupted([&] { return ::waitpid(child_, nullptr, 0); });
  child_ = -1;
}

Message Sandbox::call(const Message& message) {
  const std::lock_guard lock(mutex_);
  calls_.send(message);
  return calls_.receive_answer();
}

void Sandbox::tell(const Message& message) {
  try {
    call(message);
  } catch (const Error& error) {
    if (error.code() != EPIPE && error.code() != ECONNRESET) throw;
  }
}

}  // namespace escrow::sandbox
