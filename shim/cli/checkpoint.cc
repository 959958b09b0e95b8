#include <algorithm>

#include "base/text.h"
#include "review/commit.h"
#include "review/history/times.h"
#include "shim/cli/selection.h"
#include "shim/terminal/observer.h"

namespace escrow::cli {
namespace {

using Access = fs::Overlay::Access;

void list(terminal::Output& out, const session::Session& session) {
  session::OpenSession staged(session, Access::read_only, terminal::observer());
  for (const fs::Checkpoint& each : staged.overlay().checkpoints()) {
    out.line(fmt::format("{}  {}", review::to_local_time(each.time * 1000), printable(each.name)));
  }
}

int checkpoint(const Arguments& arguments) {
  const std::vector<std::string>& names = arguments.operands;
  if (arguments.has("--list") && !names.empty()) fail_usage("give --list or a name, not both");
  if (names.size() > 1) fail_usage("a checkpoint has one name, and {} were given", names.size());
  const session::Session session = session_to_read(arguments);
  terminal::Output out({});
  if (arguments.has("--list")) {
    list(out, session);
  } else {
    const std::string name = review::checkpoint(session, names.empty() ? "" : names[0]);
    out.line(fmt::format("session {}: made checkpoint {}", session.name(), printable(name)));
  }
  out.flush();
  return kDone;
}

bool has_checkpoint(const session::Session& session, std::string_view name) {
  try {
    session::OpenSession staged(session, Access::read_only, terminal::observer());
    return std::ranges::count(staged.overlay().checkpoints(), name, &fs::Checkpoint::name) > 0;
  } catch (const Error&) {
    return false;
  }
}

// -s, or else the latest. The checkpoint may be one that `discard` left in an earlier session.
session::Session session_to_rewind(const Arguments& arguments, std::string_view name) {
  session::Session chosen = session_to_read(arguments);
  if (arguments.has("--session") || has_checkpoint(chosen, name)) return chosen;
  for (const session::Session& other : session::Session::of(selected_workspace(arguments))) {
    if (has_checkpoint(other, name)) {
      fail("the latest session, {0}, has no checkpoint {1}; session {2} has: add -s {2}", chosen.name(), name,
           other.name());
    }
  }
  return chosen;
}

int rewind(const Arguments& arguments) {
  if (arguments.operands.size() != 1) {
    fail_usage("rewind needs the name of one checkpoint; `escrow checkpoint --list` shows them");
  }
  const std::string& name = arguments.operands[0];
  session::OpenSession staged(session_to_rewind(arguments, name), Access::read_write, terminal::observer());
  const std::optional<std::string> left = review::rewind(staged, name);
  terminal::Output out({});
  out.line(fmt::format("session {}: back at checkpoint {}", staged.session().name(), printable(name)));
  if (left) out.line(fmt::format("  What you left is checkpoint {}.", *left));
  return kDone;
}

}  // namespace

Verb checkpoint_verb() {
  return {.name = "checkpoint",
          .summary = "Mark what is staged now, also while the command runs",
          .operands = Verb::Operands::names,
          .operands_help = "[NAME]",
          .examples = {"tests-pass", "--list"},
          .flags = session_flags({{"--list", "", "Show the session's checkpoints instead"}}),
          .act = checkpoint};
}

Verb rewind_verb() {
  return {.name = "rewind",
          .summary = "Take what is staged back to a checkpoint",
          .operands = Verb::Operands::names,
          .operands_help = "NAME",
          .examples = {"tests-pass"},
          .flags = session_flags(),
          .act = rewind};
}

}  // namespace escrow::cli
