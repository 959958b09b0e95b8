#include "supervisor/job_client.h"

#include <poll.h>

#include <algorithm>

#include "base/error.h"

namespace escrow::supervisor {

using session::ControlCall;
using session::ControlMessage;

JobClient::JobClient(const session::Session& session, const ExecRequest& request)
    : session_name_(session.name()), call_(std::make_unique<ControlCall>(session, "exec", request.encode())) {
  call_->next();  // "admitted", unless it throws
}

JobClient::JobClient(const session::Session& session, Fd socket)
    : session_name_(session.name()), call_(std::make_unique<ControlCall>(session, std::move(socket))) {}

std::optional<JobClient::OuterEnds> JobClient::open_streams(const sandbox::Streams& streams) {
  std::vector<std::string> kinds;
  for (const sandbox::Stream stream : streams) kinds.push_back(std::to_string(static_cast<int>(stream)));
  call_->connection().send(job_event("open").texts("streams", kinds));
  std::optional<ControlMessage> opened = await("opened");
  if (!opened) return std::nullopt;

  OuterEnds ends;
  size_t next = 0;
  if (std::ranges::count(streams, sandbox::Stream::terminal) > 0)
    ends.terminal = std::move(opened->fds.at(next++));
  for (size_t i = 0; i < streams.size(); ++i) {
    if (streams[i] == sandbox::Stream::pipe) ends.pipes[i] = std::move(opened->fds.at(next++));
  }
  return ends;
}

bool JobClient::start(bool foreground) {
  call_->connection().send(job_event("start").flag("foreground", foreground));
  return await("started").has_value();
}

void JobClient::signal(int number, bool whole_group) {
  call_->connection().send(job_event("signal").number("number", number).flag("whole_group", whole_group));
}

void JobClient::resume(bool foreground) {
  call_->connection().send(job_event("resume").flag("foreground", foreground));
}

std::optional<int> JobClient::receive() {
  const std::optional<ControlMessage> event = next_event();
  if (!event || event->text("event") != "stopped") return std::nullopt;
  return static_cast<int>(event->number("signal"));
}

void JobClient::await_session_end() const {
  if (session_end_) await_end_notice(session_end_.get());
}

std::optional<ControlMessage> JobClient::next_event() {
  try {
    ControlMessage message = call_->next();
    if (message.text("event") == "notice" && show_) show_(message.text("text"));
    if (!message.has("ok")) return message;
    end_ = JobEnd::decode(message);
    if (!message.fds.empty()) session_end_ = std::move(message.fds[0]);
  } catch (const Error& error) {
    if (error.code() != ECONNRESET) throw;
    end_ = {.message = fmt::format("session {} ended unexpectedly, and this command with it", session_name_)};
  }
  return std::nullopt;
}

std::optional<ControlMessage> JobClient::await(std::string_view event) {
  while (std::optional<ControlMessage> message = next_event()) {
    if (message->text("event") == event) return message;
  }
  return std::nullopt;
}

void await_end_notice(int fd) {
  pollfd event = {fd, POLLIN};
  check(uninterrupted([&] { return ::poll(&event, 1, -1); }), "cannot wait for the session to end");
}

}  // namespace escrow::supervisor
