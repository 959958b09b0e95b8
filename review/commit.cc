#include "review/commit.h"

#include <algorithm>
#include <functional>
#include <set>

#include "approvals/outbox_batch.h"
#include "base/text.h"
#include "review/answers/stored_answers.h"
#include "review/commits.h"
#include "review/history/stale_reads.h"

namespace escrow::review {
namespace {

// What the person has answered in a review, and not yet applied.
struct StandingAnswers {
  std::set<AbsolutePath> accepted;
  std::vector<const Item*> rejected;  // wholly, in part, or in favour of an edit
};

StandingAnswers standing_answers(const Review& review) {
  const StoredAnswers stored(&review.open_session().session(), review.open_session().observer());
  StandingAnswers answers;
  if (stored.revision() == 0) return answers;
  for (const Item& item : review.items()) {
    const StoredAnswer* const answer = stored.find(key_of(review, item));
    if (answer == nullptr) continue;
    if (answer->edited || answer->letters.find('n') != std::string::npos) {
      answers.rejected.push_back(&item);
    } else if (answer->letters.find_first_not_of('y') == std::string::npos) {
      for (const fs::Change* change : item.changes) answers.accepted.insert(change->path);
    }
  }
  return answers;
}

// Whether `changes`, which are sorted by path, have any of the item's.
bool has_any_of(const std::vector<fs::Change>& changes, const Item& item) {
  return std::ranges::any_of(item.changes, [&](const fs::Change* change) {
    return std::ranges::binary_search(changes, change->path, {}, &fs::Change::path);
  });
}

// The items that have any of `changes`, which are sorted by path, without their pointers into `review`.
std::vector<Item> items_with(const Review& review, const std::vector<fs::Change>& changes) {
  std::vector<Item> items;
  for (const Item& item : review.items()) {
    if (has_any_of(changes, item)) items.emplace_back(item).changes.clear();
  }
  return items;
}

// `changes` are those that a commit applies, sorted by path.
std::vector<std::string> left_out_of_commits(const Review& review, const std::vector<fs::Change>& changes) {
  const auto is_applied = [&](const fs::Change& change) {
    return std::ranges::binary_search(changes, change.path, {}, &fs::Change::path);
  };
  return files_in_commits(review, is_applied, std::not_fn(is_applied));
}

// The staged changes that a new branch carries.
std::vector<fs::Change> changes_on(const Review& review, const fs::NewBranch& branch) {
  std::vector<fs::Change> changes;
  std::ranges::copy_if(review.set().changes, std::back_inserter(changes), [&](const fs::Change& change) {
    return !branch.tip.empty() &&
           (change.git_data ? branch.repository.contains(change.path) : branch.paths.contains(change.path));
  });
  return changes;
}

// A plain commit of everything does without them, which saves time and memory for each file.
bool needs_items(const Review& review, const CommitRequest& request) {
  return request.version || request.picks || request.branch || request.dry_run || !request.paths.empty() ||
         (!request.accept_risky && !review.risks().empty()) ||
         StoredAnswers(&review.open_session().session(), review.open_session().observer()).revision() != 0;
}

fs::BranchOptions branch_options(const session::OpenSession& opened, const CommitRequest& request) {
  if (request.message && trim(*request.message).empty()) fail_usage("a commit's message cannot be empty");
  return {opened.workspace(), request.branch.value(),
          request.message.value_or(fmt::format("Uncommitted changes of session {}", opened.session().name())),
          opened.is_live()};
}

// What stays staged may come back to the workspace by way of the new branch. The commit stands in any case.
void copy_renames_on_branch(session::OpenSession& opened) {
  try {
    opened.copy_renamed_files();
  } catch (const Error& error) {
    opened.observer().warning(fmt::format(
        "the session will lose sight of the files that it renamed if you check out the branch: {}",
        error.what()));
  }
}

}  // namespace

std::vector<std::string> CommitResult::warnings() const {
  constexpr size_t kMostNames = 10;
  std::vector<std::string> sentences = in_commits;
  if (rejected.empty()) return sentences;
  std::string names = join(std::span(rejected).first(std::min(rejected.size(), kMostNames)), ", ");
  if (rejected.size() > kMostNames) names += fmt::format(" and {} more", rejected.size() - kMostNames);
  sentences.push_back("this takes the agent's version of what you rejected or edited in a review: " + names);
  return sentences;
}

CommitResult commit(const session::Session& session, const CommitRequest& request,
                    session::Observer& observer) {
  session::OpenSession opened(session, fs::Overlay::Access::read_write, observer);
  Review review(opened, Review::Items::deferred);
  if (needs_items(review, request)) review.list_items();
  return commit(review, request);
}

CommitResult commit(Review& review, const CommitRequest& request) {
  if (request.version) review.require_version(*request.version);
  session::OpenSession& opened = review.open_session();
  CommitResult result = {.session = std::string(opened.session().name()),
                         .workspace = opened.workspace(),
                         .dry_run = request.dry_run,
                         .risks = review.risks(),
                         .work_tree_notes = work_tree_notes(review)};

  std::optional<approvals::OutboxBatch> batch;
  if (request.paths.empty() && !request.picks && !request.branch)
    batch.emplace(opened.session(), opened.is_live());
  const bool needs_acceptance = batch && !batch->result().due.empty() && !request.accept_risky;
  const bool may_send = request.accept_risky && !request.dry_run;
  // A missing credential must stop the commit before any file changes.
  if (batch && may_send) batch->prepare();

  fs::CommitOptions options = {.paths = request.paths,
                               .on_conflict = request.on_conflict,
                               .dry_run = request.dry_run,
                               .picks = request.picks};
  const std::set<AbsolutePath> named(request.paths.begin(), request.paths.end());
  if (request.branch) {
    options.choose = [&](fs::Differences& differences) {
      return fs::choose_for_branch(review.inspection().snapshot(), differences, review.set(),
                                   branch_options(opened, request), result.branch.emplace());
    };
  }
  // Read now, since the commit takes the differences apart. Picks are answers already.
  const StandingAnswers answers = request.picks ? StandingAnswers() : standing_answers(review);
  options.approve = [&](const std::vector<fs::Change>& chosen) {
    if (request.picks) return true;
    const std::vector<fs::Change> on_branch =
        result.branch ? changes_on(review, *result.branch) : std::vector<fs::Change>();
    const std::vector<fs::Change>& changes = result.branch ? on_branch : chosen;
    for (const Item* item : answers.rejected) {
      if (has_any_of(changes, *item)) result.rejected.push_back(item->name);
    }
    if (!request.paths.empty()) result.in_commits = left_out_of_commits(review, chosen);
    result.needs_answer = request.asks && !result.warnings().empty();
    std::ranges::copy_if(changes, std::back_inserter(result.risky), [&](const fs::Change& change) {
      return !request.accept_risky && !review.risks_of(change).empty() && !named.contains(change.path) &&
             !answers.accepted.contains(change.path);
    });
    return result.risky.empty() && !needs_acceptance && !result.needs_answer;
  };
  options.stale_reads = [&] { return stale_read_paths(opened.session(), opened.metadata()); };
  opened.observer().run_cancellable("committing", [&](const fs::Progress& progress) {
    options.progress = progress;
    result.files = fs::commit(opened.overlay(), review.inspection(), options);
  });
  if (result.branch && !result.stopped() && !request.dry_run) copy_renames_on_branch(opened);
  opened.release_workspace();
  if (result.branch && !result.stopped()) result.files.applied = changes_on(review, *result.branch);
  if (!request.dry_run && !(result.files.applied.empty() && result.files.settled.empty()))
    opened.record(
        audit::Commit{result.files.applied.size(), as_texts(request.paths), result.files.remaining});

  if (batch && may_send && !result.stopped()) batch->send();
  if (batch) result.outbox = batch->result();
  result.outbox.needs_acceptance = needs_acceptance;
  if (!result.risky.empty() || request.dry_run)
    result.items = items_with(review, result.risky.empty() ? result.files.applied : result.risky);
  return result;
}

UndoResult undo(const session::Session& session, session::Observer& observer) {
  session::OpenSession opened(session, fs::Overlay::Access::read_write, observer);
  UndoResult result = {.session = std::string(session.name()), .workspace = opened.workspace()};
  observer.run_cancellable(
      "undoing", [&](const fs::Progress& progress) { result.files = fs::undo(opened.overlay(), progress); });
  if (!result.stopped()) opened.record(audit::Undo{result.files.restored});
  return result;
}

}  // namespace escrow::review
