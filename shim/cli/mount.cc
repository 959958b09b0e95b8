#include <poll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <functional>
#include <optional>

#include "base/json_writer.h"
#include "fs/mount/mount_server.h"
#include "review/withholding.h"
#include "session/mount_point.h"
#include "session/places.h"
#include "shim/cli/selection.h"
#include "shim/cli/side_job.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "shim/terminal/signals.h"
#include "supervisor/mount_call.h"
#include "supervisor/session_client.h"

namespace escrow::cli {
namespace {

constexpr std::chrono::milliseconds kFollowInterval(150);

fs::MountServer::Writer mount_writer(supervisor::MountClient& client, review::Withholding& withholding) {
  return {.run = std::bind_front(&supervisor::MountClient::run_inside, &client),
          .catch_up =
              [&] {
                Fd snapshot = client.catch_up();
                return snapshot ? withholding.view_of(std::move(snapshot)) : nullptr;
              },
          .refused =
              [&](const AbsolutePath& path) {
                terminal::say(
                    fmt::format("{} was not changed, since the session's version is withheld; edit "
                                "that with `escrow exec`",
                                session::name_in(withholding.workspace(), path)));
              }};
}

// Returns on a signal, or when someone unmounts the folder.
void serve_mount(fs::MountServer& server, supervisor::MountClient& client, review::Withholding& withholding,
                 const terminal::Signals& signals) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point due = Clock::now();
  while (true) {
    std::array<pollfd, 3> events = {{{signals.fd(), POLLIN}, {client.fd(), POLLIN}, {server.fd(), POLLIN}}};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(due - Clock::now()).count();
    const int timeout = static_cast<int>(std::max<int64_t>(left, 0));
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), timeout); }),
          "cannot serve the mount");
    if (events[0].revents != 0) return;
    // The session answers each poll, with a snapshot only if its files have changed.
    const bool has_answer = events[1].revents != 0;
    if (Fd snapshot = has_answer ? client.receive() : Fd();
        snapshot || (has_answer && server.is_outdated())) {
      // No request is served during an assessment, so those get at most half of the time.
      const Clock::time_point began = Clock::now();
      server.show(snapshot ? withholding.view_of(std::move(snapshot)) : withholding.view());
      due = std::max(due, Clock::now() + (Clock::now() - began));
    }
    if (events[2].revents != 0 && !server.serve()) return;
    if (Clock::now() < due) continue;
    server.follow_host();
    client.poll();
    due = Clock::now() + kFollowInterval;
  }
}

std::optional<AbsolutePath> wanted_folder(const Arguments& arguments) {
  if (arguments.operands.empty()) return std::nullopt;
  if (arguments.operands.size() > 1) fail_usage("give one folder to mount at, or none");
  if (arguments.operands[0].empty()) fail_usage("an empty word is not a folder; leave it out to get one");
  return session::current_directory().resolve(arguments.operands[0]);
}

int mount(const Arguments& arguments) {
  const std::optional<AbsolutePath> wanted = wanted_folder(arguments);
  const session::Session session = session_to_enter(arguments);
  const session::MountPoint folder(session, wanted);
  std::optional<supervisor::MountClient> client;
  supervisor::join_session(
      session, [&] { client.emplace(session, terminal::say); }, [&] { start_for_job(session); });
  const terminal::Signals signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM});
  FailureMonitor monitor([] { terminal::warn("editors get no more file events; mount again"); });
  try {
    review::Withholding withholding(session, terminal::observer(), arguments.has("--write"));
    fs::MountServer server(
        folder.path(), withholding.view_of(client->catch_up()),
        arguments.has("--write") ? std::optional(mount_writer(*client, withholding)) : std::nullopt, monitor);
    terminal::Output out({});
    out.line(arguments.has("--json")
                 ? JsonObject().text("session", session.name()).text("folder", folder.path().str()).str()
                 : folder.path().str());
    out.flush();
    serve_mount(server, *client, withholding, signals);
  } catch (const Error& error) {
    if (error.code() != ECONNRESET && error.code() != EPIPE) throw;
    fail(
        "session {} has ended, so {} is unmounted; its changes stay staged, and `escrow mount` shows them "
        "again",
        session.name(), folder.path().str());
  }
  client->leave();
  return kDone;
}

}  // namespace

Verb mount_verb() {
  return {.name = "mount",
          .summary = "Show a session's files in a folder, for your editor",
          .operands = Verb::Operands::names,
          .operands_help = "[DIR]",
          .examples = {"", "--write ~/agent-view"},
          .flags = session_flags(
              {{"--write", "", "Stage what you save there, where the agent sees it"}, kJsonFlag}),
          .act = mount};
}

}  // namespace escrow::cli
