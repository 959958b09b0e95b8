#include "shim/views/results.h"

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "shim/views/pending.h"
#include "shim/views/summary.h"

namespace escrow::views {
namespace {

using terminal::Style;

void add_conflicts(StyledText& text, std::string_view session, const AbsolutePath& workspace,
                   const std::vector<fs::Conflict>& conflicts, std::string_view not_done) {
  text.line(fmt::format("session {}: nothing was {}, because of {}", session, not_done,
                        counted(conflicts.size(), "conflict")));
  for (const fs::Conflict& conflict : conflicts) {
    text.add("  ").add("C", Style::red);
    text.line(fmt::format(" {}  {}", session::name_in(workspace, conflict.path), conflict.reason));
  }
}

// For commits that did not simply land on their branch: where they went, and how to go on.
// `took_all`: every staged change was applied as the command left it.
void add_branch(StyledText& text, const AbsolutePath& workspace, const fs::BranchChange& branch,
                bool took_all) {
  using Edits = fs::BranchChange::Edits;
  const auto say = [&](const std::string& line) { text.add("  ").line(line); };
  const std::string where =
      branch.repository == workspace / ".git" ? "" : " in " + session::name_in(workspace, branch.repository);
  const std::string source = shell_word(branch.landed.empty() ? branch.branch : branch.landed);
  if (branch.is_dropped_stash)
    return say(
        fmt::format("The session dropped an entry of your stash{}; it is kept at {}", where, branch.landed));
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
    say("The agent went on working after you had moved to another commit, so its commits may undo some of "
        "yours:");
    say("read them with `git log -p " + source + "`.");
  }
  if (branch.uncommitted && branch.edits == Edits::other_branch) {
    say(fmt::format("It had switched to {}, so your files now follow that branch, uncommitted.",
                    branch.branch));
    say("Committing them here would undo commits of yours. `escrow undo` takes them back.");
  } else if (branch.uncommitted && (branch.edits == Edits::some || !took_all)) {
    say("What you took of their edits is in your files, uncommitted.");
    if (!branch.mixed) say("To take the rest too, commit that, and then: git merge " + source);
  } else if (branch.uncommitted) {
    // A merge that keeps the person's files is right only if those hold all that the branch brings.
    say("Their edits are in your files, uncommitted. To join the two histories, `git add` them after");
    say("    git merge -s ours --no-commit " + source);
    say("and then `git commit`.");
  } else if (!branch.landed.empty()) {
    say(fmt::format("To take them: git {} {}", branch.ref == "refs/stash" ? "stash apply" : "merge", source));
  }
}

void add_outdated(StyledText& text, const AbsolutePath& workspace,
                  const std::vector<fs::Outdated>& outdated) {
  constexpr size_t kMostNamed = 5;
  for (const bool touched : {true, false}) {
    std::vector<std::string> names;
    size_t count = 0;
    for (const fs::Outdated& each : outdated) {
      if (each.touched == touched && count++ < kMostNamed)
        names.push_back(session::name_in(workspace, each.path));
    }
    if (count == 0) continue;
    if (count > kMostNamed) names.push_back(with_commas(count - kMostNamed) + " more");
    text.line(fmt::format("  rebuild: {}   {}", join(names, ", "),
                          touched ? "what the agent built had another version, so yours is marked as newer"
                                  : "what the agent built may hold the dropped code: build from clean"));
  }
}

// What was sent, or in a dry run would be, and what is left.
void add_outbox(StyledText& text, const approvals::BatchResult& outbox, bool dry_run) {
  for (const approvals::Resolution& sent : outbox.sent) text.add("  ").line(describe(sent));
  if (outbox.failure) text.add("  ").line(*outbox.failure, Style::red);
  for (size_t i = outbox.sent.size() + (outbox.failure ? 1 : 0); i < outbox.due.size(); ++i)
    text.add(dry_run ? "  would send: " : "  not tried: ").line(headline(outbox.due[i]));
  for (const approvals::Pending& pending : outbox.skipped) {
    const std::string reason = pending.is_unreadable() ? join(pending.reasons, "; ")
                               : pending.state == approvals::Pending::State::unknown
                                   ? "it may have arrived; approve or deny it"
                                   : "the server refused it; approve or deny it";
    text.add("  skipped: ").add(headline(pending)).add("  ").line(reason);
  }
}

void add_items(StyledText& text, const review::CommitResult& result, size_t most_files) {
  list_items(result.items, most_files, [&](const StyledText& line) { text.add(line); });
}

void add_rejected(StyledText& text, const review::CommitResult& result) {
  if (result.rejected.empty()) return;
  text.add("  ").line(result.warnings().back(), Style::yellow);
  text.line(result.dry_run ? "  `escrow review` applies your answers."
                           : "  `escrow undo` takes that back, and `escrow review` applies your answers.");
}

StyledText report_branch(const review::CommitResult& result) {
  const fs::NewBranch& branch = result.branch.value();
  StyledText text;
  if (branch.tip.empty()) {
    text.line(
        fmt::format("session {}: nothing to commit, so there is no branch {}", result.session, branch.name));
  } else {
    text.line(fmt::format(
        "session {} {} the branch {}: {}{}", result.session, result.dry_run ? "would make" : "made",
        branch.name, counted(branch.commits, "commit"),
        branch.uncommitted > 0
            ? fmt::format(", the last with its {}", counted(branch.uncommitted, "uncommitted change"))
            : ""));
    text.line("  Your files, index and HEAD stay as they are. To read it: git log -p HEAD.." +
              shell_word(branch.name));
  }
  if (branch.mixed)
    text.line(
        "  The agent went on working after you had moved to another commit, so its commits may undo some of "
        "yours.");
  for (const auto& [path, reason] : branch.left_out)
    text.line(
        fmt::format("  {}  is not on the branch: {}", session::name_in(result.workspace, path), reason));
  add_rejected(text, result);
  if (!branch.why_staged.empty()) {
    text.line("  The session keeps its changes staged, since " + branch.why_staged + ".");
  } else if (result.files.remaining > 0) {
    text.add("  still staged: ").line(counted(result.files.remaining, "change"));
  }
  return text;
}

void add_in_commits(StyledText& text, const std::vector<std::string>& sentences, std::string_view remedy) {
  for (const std::string& sentence : sentences) text.add("  ").line(sentence, Style::yellow);
  if (!sentences.empty()) text.add("  ").line(remedy);
}

StyledText report_stopped(const review::CommitResult& result) {
  StyledText text;
  if (!result.risky.empty()) {
    text.line(fmt::format("session {}: nothing was committed, because of {}", result.session,
                          counted(result.risky.size(), "risky change")));
    add_items(text, result, result.risky.size());
    text.line(
        result.branch
            ? "Accept each in `escrow review` and leave it with Ctrl-C, discard it, or add --accept-risky."
            : "Decide on each with `escrow review`, name it to `escrow commit`, or add --accept-risky.");
  }
  if (result.outbox.needs_acceptance) {
    text.line(fmt::format("session {}: nothing was committed, because of {} that it would send",
                          result.session, counted(result.outbox.due.size(), "held request")));
    for (const approvals::Pending& pending : result.outbox.due) text.add("  ").line(headline(pending));
    text.line("Read them with `escrow pending`; then approve or deny each, or add --accept-risky.");
  }
  if (!result.files.conflicts.empty()) {
    add_conflicts(text, result.session, result.workspace, result.files.conflicts, "committed");
    text.line(real_path(result.workspace)
                  ? "Settle them with `escrow commit --on-conflict agent|mine|markers|both`, or `escrow "
                    "discard PATH`."
                  : fmt::format("The workspace {} is gone: move it back, or fetch files with `escrow cat`.",
                                result.workspace.str()));
  }
  return text;
}

}  // namespace

StyledText report(const review::CommitResult& result) {
  if (result.stopped()) return report_stopped(result);
  if (result.branch) return report_branch(result);
  const fs::CommitResult& files = result.files;
  StyledText text;
  if (files.applied.empty()) {
    text.line(fmt::format("session {}: {} to commit", result.session,
                          result.outbox.due.empty() ? "nothing" : "no files"));
  } else {
    text.line(fmt::format("session {} {}: {}", result.session, result.dry_run ? "would commit" : "committed",
                          headline(result.workspace, files.applied, files.branches)));
  }
  if (result.dry_run) add_items(text, result, SIZE_MAX);
  const auto note = [&](const AbsolutePath& path, std::string_view remark) {
    text.line(fmt::format("  {}  {}", session::name_in(result.workspace, path), remark));
  };
  for (const fs::Change& change : files.applied) {
    if (change.merges && !result.dry_run) note(change.path, "merged with your edit");
  }
  for (const fs::Conflict& conflict : files.settled) note(conflict.path, conflict.reason);
  const bool took_all = files.remaining == 0 && !files.dropped_some;
  for (const fs::BranchChange& branch : files.branches) add_branch(text, result.workspace, branch, took_all);
  for (const std::string& work_tree : result.work_tree_notes) text.add("  git:     ").line(work_tree);
  add_in_commits(text, result.in_commits,
                 "So your history has changes that your files lack. `escrow undo` takes the commits back.");
  add_rejected(text, result);
  add_outdated(text, result.workspace, files.outdated);
  for (const fs::Conflict& busy : files.withheld) note(busy.path, "stays staged: " + busy.reason);
  if (files.remaining > 0) text.add("  still staged: ").line(counted(files.remaining, "change"));
  add_outbox(text, result.outbox, result.dry_run);
  return text;
}

StyledText report(const review::DiscardResult& result) {
  StyledText text;
  text.line(fmt::format("session {}: discarded {}{}", result.session, counted(result.files.changes, "change"),
                        result.requests > 0 ? " and " + counted(result.requests, "held request") : ""));
  if (result.files.kept)
    text.line(fmt::format("  To bring that back: escrow rewind {} -s {}", fs::kDiscarded, result.session));
  if (!result.dropped_checkpoints.empty())
    text.line("  These checkpoints are gone: " + join(result.dropped_checkpoints, ", "));
  add_in_commits(text, result.in_commits,
                 "Those commits are still staged, and would put that into your history. `escrow discard "
                 ".git` drops them.");
  add_outdated(text, result.workspace, result.files.outdated);
  return text;
}

StyledText report(const review::UndoResult& result) {
  StyledText text;
  if (result.stopped()) {
    add_conflicts(text, result.session, result.workspace, result.files.conflicts, "undone");
    text.line("An undo never overwrites later work. Take those edits back first, or leave the commit.");
  } else if (result.files.restored == 0) {
    text.line(fmt::format("session {}: what you last dropped is staged again", result.session));
    text.line("  Your files are as they were. An earlier commit stays, and can no longer be undone.");
  } else {
    text.line(fmt::format("session {}: the last commit is undone, and staged again", result.session));
  }
  return text;
}

StyledText report(const review::AnswersResult& result) {
  StyledText text = result.commit ? report(*result.commit) : StyledText();
  if (result.rejected > 0) {
    text.line(fmt::format("  rejected: {}, wholly or in part; `escrow undo` stages all again",
                          counted(result.rejected, "change")));
  }
  for (const std::string& question : result.questions) text.line(question, Style::yellow);
  if (!result.questions.empty()) text.line("Nothing was changed. Answer again, or confirm that in a review.");
  for (const std::string& warning : result.not_repeated)
    text.line(warning + " It stays held.", Style::yellow);
  for (const approvals::Resolution& request : result.requests) text.line(describe(request));
  if (result.status == review::ReviewStatus::request_failed) text.line(result.failure, Style::red);
  if (result.untried > 0) text.line("The requests after it stay held.");
  return text;
}

}  // namespace escrow::views
