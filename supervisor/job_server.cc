#include "supervisor/job_server.h"

#include <poll.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "supervisor/limits/watchdog.h"

namespace escrow::supervisor {
namespace {

using session::ControlConnection;
using session::ControlMessage;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

sandbox::Streams streams_in(const ControlMessage& message) {
  const std::vector<std::string>& kinds = message.texts("streams");
  sandbox::Streams streams = {};
  for (size_t i = 0; i < streams.size(); ++i) {
    const auto kind = kinds.size() == streams.size() ? parse_number(kinds[i]) : std::nullopt;
    if (!kind || *kind > static_cast<uint64_t>(sandbox::Stream::with_output))
      fail_usage("a job needs the kinds of its three streams");
    streams[i] = static_cast<sandbox::Stream>(*kind);
  }
  return streams;
}

JobEnd exec_failure(const std::string& name, int code) {
  if (code == ENOENT && name.find('/') == std::string::npos)
    return {kNotFound, 0, fmt::format("{}: command not found; install it, or put its folder on PATH", name)};
  std::string message = system_failure(code, "cannot run " + name).what();
  if (code == ENOENT && ::access(name.c_str(), F_OK) == 0)
    message += "; it, or what it needs in order to start, is not visible inside: add --read PATH";
  return {code == ENOENT ? kNotFound : kCannotExecute, 0, message};
}

constexpr steady_clock::time_point kNoDeadline = steady_clock::time_point::max();

int poll_timeout(steady_clock::time_point deadline) {
  if (deadline == kNoDeadline) return -1;
  const int64_t left = std::chrono::ceil<milliseconds>(deadline - steady_clock::now()).count();
  return static_cast<int>(std::clamp<int64_t>(left, 0, INT_MAX));
}

// Relays between the client and a command that has started.
std::optional<JobEnd> relay_events(sandbox::Job& job, std::optional<milliseconds> timeout,
                                   ControlConnection& client) {
  steady_clock::time_point deadline = timeout ? steady_clock::now() + *timeout : kNoDeadline;
  bool timed_out = false;
  while (true) {
    std::array<pollfd, 2> events = {{{job.fd(), POLLIN}, {client.fd(), POLLIN}}};
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), poll_timeout(deadline)); }),
          "cannot wait for a job");
    if (events[0].revents) {
      const std::optional<sandbox::Job::Event> event = job.next_event();
      if (!event) return std::nullopt;
      if (event->ended && timed_out) return JobEnd{kTimedOut, event->signal, "the command ran out of time"};
      if (event->ended) return JobEnd{event->exit_code, event->signal};
      client.send(job_event("stopped").number("signal", event->signal));
    } else if (events[1].revents) {
      const std::optional<ControlMessage> event = client.receive();
      if (!event) return JobEnd{128 + SIGKILL, SIGKILL};
      if (event->text("event") == "signal")
        job.signal(static_cast<int>(event->number("number")), event->flag("whole_group"));
      if (event->text("event") == "resume") job.resume(event->flag("foreground"));
    }
    if (steady_clock::now() < deadline) continue;
    if (std::exchange(timed_out, true)) {
      for (const bool whole_group : {false, true}) job.signal(SIGKILL, whole_group);
      deadline = kNoDeadline;
    } else {
      job.terminate();
      deadline = steady_clock::now() + kTerminationGrace;
    }
  }
}

}  // namespace

std::optional<JobEnd> serve_job(sandbox::Job job, const sandbox::Command& command,
                                std::optional<milliseconds> timeout, ControlConnection& client,
                                const std::function<void(Fd)>& on_start) {
  const std::optional<ControlMessage> open = client.receive();
  if (!open) return std::nullopt;
  client.send(job_event("opened"), job.open_streams(streams_in(*open)));

  const std::optional<ControlMessage> start = client.receive();
  if (!start) return std::nullopt;
  sandbox::Job::Started started = job.start(command, start->flag("foreground"));
  if (started.error != 0) return exec_failure(command.arguments.at(0), started.error);
  on_start(std::move(started.user_namespace));
  client.send(job_event("started"));
  return relay_events(job, timeout, client);
}

}  // namespace escrow::supervisor
