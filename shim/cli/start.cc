#include <csignal>

#include "base/text.h"
#include "review/sessions.h"
#include "rules/limits.h"
#include "session/workspace.h"
#include "shim/cli/live_calls.h"
#include "shim/cli/request.h"
#include "shim/cli/selection.h"
#include "shim/terminal/background.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "shim/terminal/signals.h"
#include "supervisor/session_client.h"
#include "supervisor/supervisor.h"

namespace escrow::cli {
namespace {

using session::Session;

// A resumed session keeps the profile of its latest command, and so its view and rules.
std::vector<std::string> earlier_command(const session::Request& request) {
  const std::optional<Session> session =
      session::chosen_session(request, session::choose_workspace(request.workspace));
  return session && session->exists() ? session->metadata().command : std::vector<std::string>();
}

int start(const Arguments& arguments, sandbox::Sandbox& sandbox, terminal::Background& background) {
  supervisor::Supervisor::Options options = {.has_main_job = false, .calls = live_calls};
  if (const auto idle = arguments.value("--idle")) options.idle = rules::parse_duration(*idle);
  session::Request request = request_from(arguments);
  request.command = earlier_command(request);

  supervisor::Supervisor supervisor(request, options, sandbox, terminal::observer());
  const terminal::Signals signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM});
  supervisor.run([&] {
    terminal::Output out({});
    out.line(supervisor.session().name());
    out.flush();
    background.detach();
    supervisor.wait(signals.fd());
  });
  return kDone;
}

// -s, or else the only one that is running.
Session session_to_stop(const Arguments& arguments) {
  if (arguments.has("--session")) return named_or_latest(arguments);
  const std::vector<Session> sessions = review::require_sessions(selected_workspace(arguments));
  std::vector<std::string> running;
  const Session* chosen = &sessions.front();
  for (const Session& session : sessions) {
    if (!session.running()) continue;
    running.emplace_back(session.name());
    chosen = &session;
  }
  if (running.size() > 1)
    fail_usage("several sessions are running; choose one with -s: {}", join(running, ", "));
  return *chosen;
}

int stop(const Arguments& arguments) {
  const Session session = session_to_stop(arguments);
  if (!supervisor::stop_session(session)) {
    terminal::say(fmt::format("session {} is not running", session.name()));
    return kDone;
  }
  terminal::Output out({});
  out.line(fmt::format("session {}: stopped", session.name()));
  out.flush();
  return kDone;
}

}  // namespace

Verb start_verb(std::optional<sandbox::Sandbox>& sandbox, std::optional<terminal::Background>& background) {
  Verb verb = {.name = "start",
               .summary = "Leave a session running with no command, and print its name",
               .examples = {"--allow @npm --idle 30m", "-c"},
               .flags = {{"-s,--session", "NAME", "Create or resume this session"},
                         {"-c,--continue", "", "Resume the latest session, with its earlier flags"},
                         {"--workspace", "DIR", "Review this directory, and not the enclosing git work tree"},
                         {"--idle", "TIME", "Stop once no `escrow exec` has been running for this long"},
                         {"-q,--quiet", "", "As for run; start prints only the name anyway"},
                         {"--verbose", "", "Write escrow's own diagnostics to a file in the session"}}};
  add_policy_flags(verb);
  verb.act = [&](const Arguments& arguments) {
    return start(arguments, sandbox.value(), background.value());
  };
  return verb;
}

Verb stop_verb() {
  return {.name = "stop",
          .summary = "End a running session; its changes stay staged",
          .examples = {"", "-s brisk-otter"},
          .flags = session_flags(),
          .act = stop};
}

}  // namespace escrow::cli
