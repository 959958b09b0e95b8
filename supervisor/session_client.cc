#include "supervisor/session_client.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <type_traits>

#include "audit/log_writer.h"
#include "base/diagnostics.h"
#include "base/error.h"
#include "base/file.h"
#include "session/view/view.h"
#include "supervisor/acp/editor_event.h"
#include "supervisor/live_grants.h"

namespace escrow::supervisor {
namespace {

using session::ControlCall;
using session::Session;

constexpr std::chrono::seconds kLongestStartOrEnd{30};
constexpr std::chrono::milliseconds kRetryInterval{5};

// A session that is starting or ending holds its lock and takes no call, so this waits for either to finish.
// Returns nothing if the session is not running.
template <typename Call>
std::optional<std::invoke_result_t<Call>> call_if_running(const Session& session, Call call) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestStartOrEnd;
  while (session.running()) {
    try {
      return call();
    } catch (const Error& error) {
      if (error.code() != ENOENT && error.code() != ECONNREFUSED && error.code() != ECONNRESET) throw;
    }
    if (std::chrono::steady_clock::now() > deadline)
      fail("session {} is still starting or ending, and does not answer; try again", session.name());
    std::this_thread::sleep_for(kRetryInterval);
  }
  return std::nullopt;
}

}  // namespace

void join_session(const Session& session, const std::function<void()>& connect,
                  const std::function<void()>& start_session) {
  const auto join = [&] {
    return call_if_running(session, [&] {
      connect();
      return true;
    });
  };
  if (join()) return;

  // Of several commands that find the session stopped, one starts it and the others join.
  const Fd directory = open_file(session.directory(), O_RDONLY | O_DIRECTORY);
  check(uninterrupted([&] { return ::flock(directory.get(), LOCK_EX); }), "cannot lock session {}",
        session.name());
  // A job that did not wait for that lock may begin and end the new session before this one is admitted.
  for (int starts = 0; !join(); ++starts) {
    if (starts == 8) fail("session {} ends as soon as it has started; see `escrow log`", session.name());
    start_session();
  }
}

JobClient exec_in_session(const Session& session, const ExecRequest& request,
                          const std::function<void()>& start_session) {
  std::optional<JobClient> job;
  join_session(session, [&] { job.emplace(session, request); }, start_session);
  return std::move(job.value());
}

bool stop_session(const Session& session) {
  const bool was_running = session.running();
  const auto reply = call_if_running(session, [&] { return ControlCall(session, "stop").reply(); });
  if (reply) await_end_notice(reply->fds.at(0).get());
  return was_running;
}

void report_refusal(const Session& session, const acp::Refusal& refusal) {
  call_if_running(session, [&] { return ControlCall(session, "editor", encode_refusal(refusal)).reply(); });
}

std::optional<Fd> open_temporary_file(const Session& session, const AbsolutePath& path) {
  const auto holds_path = [&](const std::string& directory) {
    return AbsolutePath(directory).contains(path);
  };
  if (!(holds_path("/tmp") || holds_path("/run")) || !session.running() ||
      std::ranges::any_of(session::covered_roots(session.metadata().files), holds_path))
    return std::nullopt;
  return std::move(
      ControlCall(session, "open-temporary", JsonObject().text("path", path.str())).reply().fds.at(0));
}

std::vector<std::string> change_grants(const Session& session, const session::GrantChange& change) {
  const auto reply =
      call_if_running(session, [&] { return ControlCall(session, "grant", encode_grants(change)).reply(); });
  if (reply) return reply->texts("warnings");
  const session::Lock lock = session.lock(Session::Purpose::change);
  audit::LogWriter log(session.log_path());
  session::store_grants(session, lock, change, log);
  return {};
}

std::optional<LiveStatus> live_status(const Session& session) {
  try {
    if (!session.running()) return std::nullopt;
    const session::ControlMessage reply = ControlCall(session, "status").reply();
    LiveStatus status = {reply.number("jobs")};
    for (const std::string& port : reply.texts("listening"))
      status.listening.push_back(rules::PublishedPort::parse(port).inside);
    for (const std::string& port : reply.texts("published"))
      status.published.push_back(rules::PublishedPort::parse(port));
    return status;
  } catch (const Error& error) {
    diagnose("no live status: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace escrow::supervisor
