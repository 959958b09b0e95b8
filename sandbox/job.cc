#include "sandbox/job.h"

#include <sys/wait.h>

namespace escrow::sandbox {

void Job::use_root(Fd root, std::vector<std::string> mounted_back, std::optional<uint64_t> tmp_size) {
  Message message = {.kind = Message::Kind::use_root, .words = std::move(mounted_back)};
  message.words.insert(message.words.begin(), tmp_size ? "size=" + std::to_string(*tmp_size) : "");
  message.fds.push_back(std::move(root));
  channel_.send(message);
}

std::vector<Fd> Job::open_streams(const Streams& streams) {
  Message message = {Message::Kind::open_streams};
  for (const Stream stream : streams) message.numbers.push_back(static_cast<int32_t>(stream));
  channel_.send(message);
  return channel_.receive_answer().fds;
}

Job::Started Job::start(const Command& command, bool foreground) {
  Message message = {Message::Kind::start,
                     {foreground, static_cast<int32_t>(command.arguments.size()), command.may_wait,
                      static_cast<int32_t>(command.umask), static_cast<int32_t>(command.ignored_signals)},
                     {command.directory.str()}};
  message.words.insert(message.words.end(), command.arguments.begin(), command.arguments.end());
  message.words.insert(message.words.end(), command.variables.begin(), command.variables.end());
  channel_.send(message);
  Message answer = channel_.receive_answer();
  return {answer.numbers.at(0), answer.fds.empty() ? Fd() : std::move(answer.fds[0])};
}

void Job::signal(int number, bool whole_group) {
  channel_.send_if_open({Message::Kind::signal, {number, whole_group}});
}

void Job::resume(bool foreground) {
  channel_.send_if_open({Message::Kind::resume, {foreground}});
}

void Job::terminate() {
  channel_.send_if_open({Message::Kind::terminate});
}

std::optional<Job::Event> Job::next_event() {
  const std::optional<Message> message = channel_.receive();
  if (!message) return std::nullopt;
  const int number = message->numbers.at(0);
  if (message->kind == Message::Kind::stopped) return Event{false, number, 0};
  if (WIFSIGNALED(number)) return Event{true, WTERMSIG(number), 128 + WTERMSIG(number)};
  return Event{true, 0, WEXITSTATUS(number)};
}

}  // namespace escrow::sandbox
