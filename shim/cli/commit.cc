#include "base/text.h"
#include "review/commit.h"
#include "shim/cli/selection.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "shim/views/interactive_review.h"
#include "shim/views/summary.h"

namespace escrow::cli {
namespace {

fs::OnConflict on_conflict(const Arguments& arguments) {
  const std::string word = lower(arguments.value("--on-conflict").value_or("stop"));
  if (word == "stop") return fs::OnConflict::stop;
  if (word == "agent") return fs::OnConflict::agent;
  if (word == "mine") return fs::OnConflict::mine;
  if (word == "markers") return fs::OnConflict::markers;
  fail_usage("--on-conflict takes stop, agent, mine or markers, not '{}'", word);
}

void print_outcome(terminal::Output& out, const review::Review& review, const review::Outcome& result,
                   bool dry_run) {
  const session::OpenSession& staged = review.staged();
  std::vector<JsonObject> conflicts;
  for (const fs::Conflict& conflict : result.conflicts) {
    conflicts.emplace_back()
        .text("path", session::name_in(staged.workspace(), conflict.path))
        .text("reason", conflict.reason);
  }
  JsonObject json;
  json.text("session", staged.session().name()).text("workspace", staged.workspace().str());
  json.flag("committed", !dry_run && !result.stopped());
  std::vector<JsonObject> requests;
  for (const approvals::Pending& pending : result.outbox.due) {
    const bool is_sent = requests.size() < result.outbox.sent.size();
    const bool has_failed = requests.size() == result.outbox.sent.size() && !result.outbox.failure.empty();
    JsonObject& request = requests.emplace_back().text("id", pending.id).text("request", pending.title());
    request.flag("sent", is_sent);
    if (has_failed) request.text("error", result.outbox.failure);
  }
  std::vector<JsonObject> skipped(result.outbox.skipped.size());
  std::ranges::transform(result.outbox.skipped, skipped.begin(), &approvals::Pending::json);
  json.objects("requests", requests).objects("skipped", skipped);
  json.objects("conflicts", conflicts).number("remaining", result.remaining);
  views::print_json(out, review, json, {{"risky", result.risky}, {"changes", result.applied}});
}

int commit_by_hunk(const Arguments& arguments) {
  for (const char* flag : {"--dry-run", "--on-conflict", "--json"}) refuse_both(arguments, "--patch", flag);
  const session::Session session = session_to_change(arguments);
  const views::ReviewOptions options = {.paths = selected_paths(arguments, session.metadata().workspace),
                                        .is_patch = true};
  return views::review_interactively(session, options) == review::Ending::done ? kDone : kNeedsDecision;
}

int commit(const Arguments& arguments) {
  if (arguments.has("--patch")) return commit_by_hunk(arguments);
  fs::CommitOptions options = {.on_conflict = on_conflict(arguments), .dry_run = arguments.has("--dry-run")};
  session::OpenSession staged(session_to_change(arguments), fs::Overlay::Access::read_write,
                              terminal::observer());
  options.paths = selected_paths(arguments, staged.workspace());
  review::Review review(staged);
  const review::Outcome result = review::commit(review, options, arguments.has("--accept-risky"));

  const bool stopped = result.stopped();
  terminal::Output out({.stream = stopped && !arguments.has("--json") ? STDERR_FILENO : STDOUT_FILENO});
  if (arguments.has("--json")) {
    print_outcome(out, review, result, options.dry_run);
  } else {
    review::report_commit(out, review, result, options.dry_run);
  }
  return stopped ? kNeedsDecision : result.outbox.has_failed() ? kFailed : kDone;
}

int discard(const Arguments& arguments) {
  session::OpenSession staged(session_to_change(arguments), fs::Overlay::Access::read_write,
                              terminal::observer());
  terminal::Output out({});
  const fs::Keep keep = arguments.has("--purge") ? fs::Keep::nothing : fs::Keep::dropped;
  review::report_discard(out, staged,
                         review::discard(staged, selected_paths(arguments, staged.workspace()), keep));
  return kDone;
}

// -s, or else the one that committed last.
session::Session session_to_undo(const Arguments& arguments) {
  session::Session shown = named_or_latest(arguments);
  if (arguments.has("--session")) return shown;
  session::Session chosen = shown;
  std::optional<fs::Time> latest;
  for (const session::Session& session : session::Session::of(selected_workspace(arguments))) {
    const AbsolutePath directory = session.overlay_directory();
    // One that was cut short may turn out to be the last.
    if (fs::needs_recovery(directory))
      session::OpenSession(session, fs::Overlay::Access::read_only, terminal::observer());
    if (const std::optional<fs::Time> time = fs::last_commit(directory); time > latest) {
      latest = time;
      chosen = session;
    }
  }
  if (chosen.name() != shown.name()) {
    terminal::say(fmt::format("session {} committed last; diff and status show the latest, {}", chosen.name(),
                              shown.name()));
  }
  return chosen;
}

int undo(const Arguments& arguments) {
  session::OpenSession staged(session_to_undo(arguments), fs::Overlay::Access::read_write,
                              terminal::observer());
  const fs::UndoResult result = review::undo(staged);
  const bool stopped = !result.conflicts.empty();
  terminal::Output out({.stream = stopped ? STDERR_FILENO : STDOUT_FILENO});
  review::report_undo(out, staged, result);
  return stopped ? kNeedsDecision : kDone;
}

}  // namespace

Verb commit_verb() {
  return {.name = "commit",
          .summary = "Apply the staged changes to your files, wholly or not at all",
          .operands = Verb::Operands::names,
          .operands_help = "[PATH...]",
          .examples = {"", "-p", "src/ README.md", "--on-conflict markers"},
          .flags =
              session_flags({{"-p,--patch", "", "Ask about each hunk"},
                             {"--dry-run", "", "Say what would happen, and change nothing"},
                             {"--accept-risky", "",
                              "Also apply what could run code on your machine later, and send held requests"},
                             {"--on-conflict", "HOW", "stop (the default), agent, mine or markers"},
                             kJsonFlag}),
          .act = commit};
}

Verb discard_verb() {
  return {.name = "discard",
          .summary = "Drop the staged changes; `rewind discarded` brings them back",
          .operands = Verb::Operands::names,
          .operands_help = "[PATH...]",
          .examples = {"", "package-lock.json", "--purge"},
          .flags = session_flags({{"--purge", "", "For good, freeing their room; works on a full disk"}}),
          .act = discard};
}

Verb undo_verb() {
  return {.name = "undo",
          .summary = "Take the last commit back out of your files, and stage it again",
          .examples = {"", "-s brisk-otter"},
          .flags = session_flags(),
          .act = undo};
}

}  // namespace escrow::cli
