#include "review/commit.h"

#include <algorithm>
#include <set>

#include "approvals/outbox_batch.h"
#include "base/file.h"
#include "base/text.h"
#include "review/history/stale_reads.h"
#include "session/control.h"
#include "shim/terminal/interruption.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "shim/terminal/progress.h"
#include "shim/views/pending.h"
#include "shim/views/summary.h"

namespace escrow::review {
namespace {

using terminal::Style;

std::vector<std::string> as_texts(const std::vector<AbsolutePath>& paths) {
  std::vector<std::string> texts;
  texts.reserve(paths.size());
  for (const AbsolutePath& path : paths) texts.push_back(path.str());
  return texts;
}

// Runs a job that changes the person's files, with its progress shown and Ctrl-C taking it back.
template <typename Job>
auto attended(std::string_view activity, Job job) {
  const terminal::Interruption interruption;
  terminal::ProgressLine line(activity);
  return job([&](std::string_view step, uint64_t done, uint64_t total) {
    line.report(step, done, total);
    terminal::Interruption::check();
  });
}

void report_conflicts(terminal::Output& out, const session::OpenSession& staged,
                      const std::vector<fs::Conflict>& conflicts, std::string_view not_done) {
  out.line(fmt::format("session {}: nothing was {}, because of {}", staged.session().name(), not_done,
                       counted(conflicts.size(), "conflict")));
  for (const fs::Conflict& conflict : conflicts) {
    out.line(fmt::format("  {} {}  {}", out.painted(Style::red, "C"),
                         printable(session::name_in(staged.workspace(), conflict.path)),
                         printable(conflict.reason)));
  }
}

// Says where commits went that are not simply on their branch, and how to go on.
void report_branch(terminal::Output& out, const session::OpenSession& staged,
                   const fs::BranchChange& branch) {
  const auto say = [&](const std::string& text) { out.line("  " + printable(text)); };
  const std::string where = branch.repository == staged.workspace() / ".git"
                                ? ""
                                : " in " + session::name_in(staged.workspace(), branch.repository);
  const std::string source = shell_word(branch.landed.empty() ? branch.branch : branch.landed);
  if (branch.mixed && !branch.landed.empty()) {
    say(fmt::format("{}{} stays, and the session's commits are at {}", branch.branch, where, branch.landed));
  } else if (!branch.landed.empty()) {
    say(fmt::format("You have worked on {}{} too, so it stays, and the session's commits are at {}",
                    branch.branch, where, branch.landed));
  } else if (branch.diverged) {
    say(fmt::format("You have worked on {}{} too, so it stays", branch.branch, where));
  } else if (branch.uncommitted) {
    say(fmt::format("You have used git too, so your HEAD stays; the session's commits are on {}{}",
                    branch.branch, where));
  }
  if (branch.mixed) {
    say("It worked on while your files were those of another commit, so its commits may undo some of yours:");
    say("read them with `git log -p " + source + "`.");
  }
  if (branch.uncommitted) {
    say("Their edits are in your files, uncommitted. To join the two histories, `git add` them after");
    say("    git merge -s ours --no-commit " + source);
    say("and then `git commit`.");
  } else if (!branch.landed.empty()) {
    say(fmt::format("To take them: git {} {}", branch.ref == "refs/stash" ? "stash apply" : "merge", source));
  }
}

void report_outdated(terminal::Output& out, const session::OpenSession& staged,
                     const std::vector<fs::Outdated>& outdated) {
  constexpr size_t kMostNamed = 5;
  for (const bool touched : {true, false}) {
    std::vector<std::string> names;
    size_t count = 0;
    for (const fs::Outdated& each : outdated) {
      if (each.touched == touched && count++ < kMostNamed)
        names.push_back(session::name_in(staged.workspace(), each.path));
    }
    if (count == 0) continue;
    if (count > kMostNamed) names.push_back(with_commas(count - kMostNamed) + " more");
    out.line(fmt::format("  rebuild: {}   {}", printable(join(names, ", ")),
                         touched ? "what the agent built had another version, so yours is marked as newer"
                                 : "what the agent built may hold the dropped code: build from clean"));
  }
}

}  // namespace

Outcome commit(Review& review, fs::CommitOptions options, bool accept_risky) {
  session::OpenSession& staged = review.staged();
  const std::set<AbsolutePath> named(options.paths.begin(), options.paths.end());
  std::optional<approvals::Dispatch> dispatch;
  if (options.paths.empty() && !options.picks) dispatch.emplace(staged.session());
  const bool is_unaccepted = dispatch && !dispatch->result().due.empty() && !accept_risky;
  if (dispatch && accept_risky && !options.dry_run) dispatch->prepare();
  std::vector<fs::Change> risky;
  options.approve = [&](const std::vector<fs::Change>& changes) {
    if (accept_risky || options.picks) return true;
    std::ranges::copy_if(changes, std::back_inserter(risky), [&](const fs::Change& change) {
      return !review.risks_of(change).empty() && !named.contains(change.path);
    });
    return risky.empty() && !is_unaccepted;
  };
  options.stale_reads = [&] { return stale_read_paths(staged.session(), staged.metadata()); };
  Outcome result{attended("committing", [&](fs::Progress progress) {
    options.progress = std::move(progress);
    return fs::commit(staged.overlay(), review.inspection(), options);
  })};
  staged.release_workspace();
  result.risky = std::move(risky);
  if (!options.dry_run && !(result.applied.empty() && result.settled.empty())) {
    staged.record(audit::Commit{result.applied.size(), as_texts(options.paths), result.remaining});
  }
  if (dispatch && accept_risky && !options.dry_run && !result.stopped()) dispatch->send();
  if (dispatch) result.outbox = dispatch->result();
  result.outbox.is_unaccepted = is_unaccepted;
  return result;
}

void report_commit(terminal::Output& out, const Review& review, const Outcome& result, bool dry_run) {
  const session::OpenSession& staged = review.staged();
  const auto list = [&](const std::vector<fs::Change>& changes, size_t most) {
    views::list_items(
        out, review,
        [&](const fs::Change& change) {
          return std::ranges::binary_search(changes, change.path, {}, &fs::Change::path);
        },
        most);
  };
  if (!result.risky.empty()) {
    out.line(fmt::format("session {}: nothing was committed, because of {}", staged.session().name(),
                         counted(result.risky.size(), "risky change")));
    list(result.risky, result.risky.size());
    out.line("Decide on each with `escrow review`, name it to `escrow commit`, or add --accept-risky.");
  }
  if (result.outbox.is_unaccepted) {
    out.line(fmt::format("session {}: nothing was committed, because of {} that it would send",
                         staged.session().name(), counted(result.outbox.due.size(), "held request")));
    for (const approvals::Pending& pending : result.outbox.due)
      out.line("  " + views::headline(out, pending));
    out.line("Read them with `escrow pending`; then approve or deny each, or add --accept-risky.");
  }
  if (!result.conflicts.empty()) {
    report_conflicts(out, staged, result.conflicts, "committed");
    out.line(
        real_path(staged.workspace())
            ? "Settle them with `escrow commit --on-conflict agent|mine|markers`, or `escrow discard PATH`."
            : fmt::format("The workspace {} is gone: move it back, or fetch files with `escrow cat`.",
                          printable(staged.workspace().str())));
  }
  if (result.stopped()) return;
  if (result.applied.empty()) {
    out.line(fmt::format("session {}: {} to commit", staged.session().name(),
                         result.outbox.due.empty() ? "nothing" : "no files"));
  } else {
    out.line(fmt::format("session {} {}: {}", staged.session().name(), dry_run ? "would commit" : "committed",
                         printable(views::headline(staged.workspace(), result.applied, result.branches))));
  }
  if (dry_run) list(result.applied, SIZE_MAX);
  const auto note = [&](const AbsolutePath& path, std::string_view text) {
    out.line(fmt::format("  {}  {}", printable(session::name_in(staged.workspace(), path)), text));
  };
  for (const fs::Change& change : result.applied) {
    if (change.merges && !dry_run) note(change.path, "merged with your edit");
  }
  for (const fs::Conflict& conflict : result.settled) note(conflict.path, conflict.reason);
  for (const fs::BranchChange& branch : result.branches) report_branch(out, staged, branch);
  views::show_work_trees(out, review);
  report_outdated(out, staged, result.outdated);
  if (result.remaining > 0) out.line(fmt::format("  still staged: {}", counted(result.remaining, "change")));
  approvals::report(out, result.outbox, dry_run);
}

Discarded discard(session::OpenSession& staged, const std::vector<AbsolutePath>& paths, fs::Keep keep) {
  const approvals::Outbox outbox(staged.session());
  const size_t requests = paths.empty() ? outbox.size() : 0;
  terminal::ProgressLine progress("discarding");
  Discarded result{.requests = requests};
  try {
    result = {
        fs::discard(staged.overlay(), {paths, keep, requests > 0, std::string(staged.session().name())}),
        requests};
  } catch (const Error& error) {
    if ((error.code() != ENOSPC && error.code() != EDQUOT) || (paths.empty() && keep == fs::Keep::nothing))
      throw;
    fail("{}. Make room, or drop all of the session for good with `escrow discard --purge`", error.what());
  }
  progress.finish();
  // The requests that are set aside go with the checkpoint.
  if (result.kept && paths.empty()) {
    outbox.set_aside();
  } else {
    if (result.kept || keep == fs::Keep::nothing) outbox.drop_set_aside();
    if (requests > 0) outbox.drop_held();
  }
  staged.record(audit::Discard{.changes = result.changes, .paths = as_texts(paths), .requests = requests});
  return result;
}

void report_discard(terminal::Output& out, const session::OpenSession& staged, const Discarded& count) {
  out.line(fmt::format("session {}: discarded {}{}", staged.session().name(),
                       counted(count.changes, "change"),
                       count.requests > 0 ? " and " + counted(count.requests, "held request") : ""));
  if (count.kept)
    out.line(
        fmt::format("  To bring that back: escrow rewind {} -s {}", fs::kDiscarded, staged.session().name()));
  report_outdated(out, staged, count.outdated);
}

fs::UndoResult undo(session::OpenSession& staged) {
  fs::UndoResult result =
      attended("undoing", [&](const fs::Progress& progress) { return fs::undo(staged.overlay(), progress); });
  if (result.conflicts.empty()) staged.record(audit::Undo{result.restored});
  return result;
}

void report_undo(terminal::Output& out, const session::OpenSession& staged, const fs::UndoResult& result) {
  if (!result.conflicts.empty()) {
    report_conflicts(out, staged, result.conflicts, "undone");
    out.line("An undo never overwrites later work. Take those edits back first, or leave the commit.");
    return;
  }
  out.line(fmt::format("session {}: the last commit is undone, and staged again", staged.session().name()));
}

std::string checkpoint(const session::Session& session, std::string_view name) {
  if (session.running()) return session::ask_running_session(session, "checkpoint", name);
  session::OpenSession staged(session, fs::Overlay::Access::read_write, terminal::observer());
  std::string chosen = staged.overlay().checkpoint(name);
  staged.overlay().sync();
  staged.record(audit::Checkpoint{chosen});
  return chosen;
}

std::optional<std::string> rewind(session::OpenSession& staged, std::string_view name) {
  std::optional<std::string> left = staged.overlay().rewind(name);
  if (name == fs::kDiscarded) approvals::Outbox(staged.session()).bring_back();
  if (left) staged.record(audit::Checkpoint{*left});
  staged.record(audit::Rewind{std::string(name)});
  return left;
}

}  // namespace escrow::review
