#include "shim/cli/selection.h"

#include "approvals/outbox.h"
#include "base/file.h"
#include "base/spelling.h"
#include "base/text.h"
#include "fs/changes/change_set.h"
#include "rules/settings.h"
#include "session/open_session.h"
#include "session/places.h"
#include "session/workspace.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "shim/views/prompt.h"

namespace escrow::cli {
namespace {

using session::Session;

std::vector<Session> sessions_of(const AbsolutePath& workspace) {
  std::vector<Session> sessions = Session::of(workspace);
  if (sessions.empty()) {
    fail("{} has no session; start one with `escrow run`, or see `escrow ls --all`", workspace.str());
  }
  return sessions;
}

// One that cannot be opened may have, so it must not be passed over in silence.
bool may_have_changes(const Session& session) {
  try {
    if (approvals::Outbox(session).size() > 0) return true;
    session::OpenSession staged(session, fs::Overlay::Access::read_only, terminal::observer());
    return !staged.overlay().untouched() && !fs::find_changes(staged.overlay()).empty();
  } catch (const Error&) {
    return true;
  }
}

// Up to `most` of those behind the latest. Ask this first: mostly there is none, and then the latest session
// need not be inspected an extra time.
std::vector<Session> earlier_with_changes(std::span<const Session> sessions, size_t most) {
  std::vector<Session> found;
  for (const Session& session : sessions.subspan(1)) {
    if (found.size() < most && may_have_changes(session)) found.push_back(session);
  }
  return found;
}

void say_not_latest(const Session& chosen, const Session& latest) {
  terminal::say(
      fmt::format("session {} has the staged changes; diff and status show the latest, {}, which has none",
                  chosen.name(), latest.name()));
}

}  // namespace

std::vector<Flag> session_flags(std::initializer_list<Flag> others) {
  std::vector<Flag> flags = {{"-s,--session", "NAME", "The session"}, kWorkspaceFlag};
  flags.insert(flags.end(), others);
  return flags;
}

AbsolutePath selected_workspace(const Arguments& arguments) {
  const AbsolutePath here = session::current_directory();
  if (const auto named = arguments.value("--workspace")) return nearly_real(here.resolve(*named));
  const std::optional<AbsolutePath> work_tree = session::enclosing_work_tree(here);
  for (AbsolutePath directory = here; directory != work_tree; directory = directory.parent()) {
    if (!Session::of(directory).empty()) return directory;
    if (directory.is_root()) break;
  }
  return work_tree.value_or(here);
}

Session session_named(const AbsolutePath& workspace, std::string_view name) {
  Session session(workspace, name);
  if (session.exists()) return session;
  std::vector<std::string> names;
  for (const Session& other : Session::all()) {
    if (other.name() == name) {
      fail("session {} is not in this workspace; add --workspace {}", name,
           shell_word(other.metadata().workspace.str()));
    }
    names.emplace_back(other.name());
  }
  const std::string nearest = suggestion(name, names);
  fail("there is no session {}{}", name, nearest.empty() ? "; `escrow ls` lists them" : nearest);
}

Session named_or_latest(const Arguments& arguments) {
  const AbsolutePath workspace = selected_workspace(arguments);
  const std::optional<std::string> name = arguments.value("--session");
  return name ? session_named(workspace, *name) : sessions_of(workspace).front();
}

Session session_to_read(const Arguments& arguments) {
  if (arguments.has("--session")) return named_or_latest(arguments);
  const std::vector<Session> sessions = sessions_of(selected_workspace(arguments));
  const std::vector<Session> others = earlier_with_changes(sessions, 2);
  if (others.size() == 1 && !may_have_changes(sessions.front())) {
    terminal::say(
        fmt::format("this is the latest session, {0}, which has nothing staged; commit and discard would "
                    "take {1}: add -s {1} to see it",
                    sessions.front().name(), others[0].name()));
  }
  return sessions.front();
}

Session session_to_change(const Arguments& arguments) {
  if (arguments.has("--session")) return named_or_latest(arguments);
  const std::vector<Session> sessions = sessions_of(selected_workspace(arguments));
  const Session& latest = sessions.front();
  std::vector<Session> candidates = earlier_with_changes(sessions, SIZE_MAX);
  if (candidates.empty()) return latest;
  if (may_have_changes(latest)) candidates.insert(candidates.begin(), latest);
  if (candidates.size() > 1) {
    std::vector<std::string> names;
    names.reserve(candidates.size());
    for (const Session& session : candidates) names.emplace_back(session.name());
    fail_usage("several sessions have changes staged; choose one with -s: {}", join(names, ", "));
  }
  const Session& chosen = candidates[0];
  say_not_latest(chosen, latest);
  if (views::can_prompt() && !arguments.has("--dry-run") &&
      !views::confirm(fmt::format("Go on with session {}?", chosen.name()))) {
    throw Declined(fmt::format("nothing was changed; `escrow diff -s {}` shows that session", chosen.name()));
  }
  return chosen;
}

Session session_to_review(const Arguments& arguments) {
  if (arguments.has("--session")) return named_or_latest(arguments);
  const std::vector<Session> sessions = sessions_of(selected_workspace(arguments));
  if (sessions.front().running()) return session_to_read(arguments);
  const std::vector<Session> others = earlier_with_changes(sessions, 2);
  if (others.size() != 1 || may_have_changes(sessions.front())) return sessions.front();
  say_not_latest(others[0], sessions.front());
  return others[0];
}

std::vector<AbsolutePath> selected_paths(const Arguments& arguments, const AbsolutePath& workspace) {
  const AbsolutePath here = session::current_directory();
  const rules::PathContext context = {session::home_directory(), workspace.contains(here) ? here : workspace};
  std::vector<AbsolutePath> paths;
  for (const std::string& operand : arguments.operands) {
    // An unset variable must not turn `discard "$file"` into a discard of everything.
    if (operand.empty()) fail_usage("an empty word is not a path; write . for this directory");
    const AbsolutePath path = context.resolve(operand);
    // Inside the workspace, the host's symlinks may not be the session's.
    paths.push_back(workspace.contains(path)         ? path
                    : nearly_real(path) == workspace ? workspace
                                                     : nearly_real(path.parent()).resolve(path.name()));
  }
  return paths;
}

terminal::Output::Options paged_output(const Arguments& arguments) {
  terminal::Output::Options options = {.paged = !arguments.has("--no-pager") && !arguments.has("--json")};
  const std::string when = lower(arguments.value("--color").value_or("auto"));
  if (when == "always" || when == "never") {
    options.colour = when == "always";
  } else if (when != "auto") {
    fail_usage("--color takes always, never or auto, not '{}'", when);
  }
  return options;
}

}  // namespace escrow::cli
