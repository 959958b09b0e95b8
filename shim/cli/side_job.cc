#include "shim/cli/side_job.h"

#include <algorithm>
#include <csignal>
#include <string>
#include <vector>

#include "base/spawn.h"
#include "review/sessions.h"
#include "session/places.h"
#include "shim/cli/selection.h"

namespace escrow::cli {

using session::Session;

Session session_to_enter(const Arguments& arguments) {
  if (arguments.has("--session")) return named_or_latest(arguments);
  const std::vector<Session> sessions = review::require_sessions(selected_workspace(arguments));
  const auto running = std::ranges::find_if(sessions, &Session::running);
  return running != sessions.end() ? *running : sessions.front();
}

void start_for_job(const Session& session) {
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, waitpid reports nothing
  const bool has_started = run_program(
      {session::own_binary().str(), "start", "--idle=0", "--session=" + std::string(session.name()),
       "--workspace=" + session.metadata().workspace.str()},
      {STDIN_FILENO, STDOUT_FILENO});
  if (!has_started && !session.running()) fail("session {} could not be started", session.name());
}

}  // namespace escrow::cli
