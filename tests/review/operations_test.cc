// The operations, called with no terminal, mount or command line.
#include <gtest/gtest.h>

#include <filesystem>

#include "approvals/outbox.h"
#include "review/answers.h"
#include "review/checkpoints.h"
#include "review/commit.h"
#include "review/discard.h"
#include "review/removal.h"
#include "review/sessions.h"
#include "tests/fs/staging.h"
#include "tests/support/temporary_directory.h"

namespace escrow::test {
namespace {

using review::Choice;
using session::Session;
using KeepKind = review::KeepReason::Kind;

// Cancels every task that can be cancelled.
class CancellingObserver : public session::Observer {
 public:
  void run_cancellable(std::string_view /*activity*/, const Task& task) override {
    task([](std::string_view, uint64_t, uint64_t) { throw Error("cancelled", ECANCELED); });
  }
};

class WarningObserver : public session::Observer {
 public:
  void warning(std::string_view message) override { warnings.emplace_back(message); }

  std::vector<std::string> warnings;
};

// A workspace with `notes.txt`, and a store. No operation may print.
class Operations : public testing::Test {
 protected:
  void SetUp() override {
    ::setenv("XDG_STATE_HOME", state_.path().c_str(), 1);
    files.host_write("notes.txt", "old\n");
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
  }

  void TearDown() override {
    const std::string errors = testing::internal::GetCapturedStderr();
    const std::string output = testing::internal::GetCapturedStdout();
    EXPECT_EQ(output + errors, "");
    ::unsetenv("XDG_STATE_HOME");
  }

  // Makes a session that has staged all that has been written to `files` so far.
  Session make_session(std::string_view name = "s") {
    Session session(files / "", name);
    session::Metadata metadata = {.workspace = files / "", .home = state_.path()};
    metadata.files.add_root(files / "", {{rules::FileClass::stage, rules::HostEntry::visible}});
    session.begin_run(session.lock(Session::Purpose::run), metadata);
    files.overlay().sync();
    std::filesystem::copy(files.store().str(), session.overlay_directory().str(),
                          std::filesystem::copy_options::recursive);
    return session;
  }

  Session make_session_with_edit(std::string_view name = "s") {
    files.write("notes.txt", "new\n");
    return make_session(name);
  }

  static void hold_request(const Session& session) {
    approvals::Pending pending = {.id = "0a1b2c3d", .state = approvals::Pending::State::held};
    pending.request = {
        .origin = {*rules::Host::parse("api.test"), 443, true}, .method = "POST", .target = "/"};
    approvals::Outbox(session).add({pending});
  }

  std::optional<std::string> on_host(std::string_view name) const {
    return read_file(files / name, SIZE_MAX);
  }
  review::SessionInfo info(const Session& session) { return review::session_info(session, observer); }

  Staging files;
  WarningObserver observer;

 private:
  TemporaryDirectory state_{"/dev/shm"};
};

TEST_F(Operations, ACommitReturnsWhatItAppliedAndAnUndoStagesItAgain) {
  const Session session = make_session_with_edit();
  const review::CommitResult committed = review::commit(session, {}, observer);
  EXPECT_FALSE(committed.stopped());
  ASSERT_EQ(committed.files.applied.size(), 1U);
  EXPECT_EQ(committed.files.applied[0].path.str(), (files / "notes.txt").str());
  EXPECT_EQ(on_host("notes.txt"), "new\n");
  EXPECT_EQ(info(session).changes, 0U);

  EXPECT_EQ(review::undo(session, observer).files.restored, 1U);
  EXPECT_EQ(on_host("notes.txt"), "old\n");
  EXPECT_EQ(info(session).changes, 1U);
}

TEST_F(Operations, ARiskyChangeStopsACommitUntilItIsAccepted) {
  files.write(".envrc", "true\n");
  const Session session = make_session_with_edit();
  const review::CommitResult stopped = review::commit(session, {}, observer);
  EXPECT_TRUE(stopped.stopped());
  ASSERT_EQ(stopped.items.size(), 1U);
  EXPECT_EQ(stopped.items[0].name, ".envrc");
  EXPECT_FALSE(review::risks_of(stopped.risks, stopped.risky.at(0)).empty());
  EXPECT_EQ(on_host("notes.txt"), "old\n");

  EXPECT_EQ(review::commit(session, {.accept_risky = true}, observer).files.applied.size(), 2U);
  EXPECT_EQ(on_host(".envrc"), "true\n");
}

TEST_F(Operations, AHeldRequestStopsACommitOfEverythingButNotOfAPath) {
  const Session session = make_session_with_edit();
  hold_request(session);
  const review::CommitResult stopped = review::commit(session, {}, observer);
  EXPECT_TRUE(stopped.outbox.needs_acceptance);
  EXPECT_EQ(stopped.outbox.due.size(), 1U);
  EXPECT_EQ(on_host("notes.txt"), "old\n");

  EXPECT_FALSE(review::commit(session, {.paths = {files / "notes.txt"}}, observer).stopped());
  EXPECT_EQ(on_host("notes.txt"), "new\n");
  EXPECT_EQ(info(session).held, 1U);
}

TEST_F(Operations, TheObserverCanCancelACommit) {
  const Session session = make_session_with_edit();
  const Listing before = files.host();
  CancellingObserver cancelling;
  EXPECT_THROW(review::commit(session, {}, cancelling), Error);
  EXPECT_EQ(files.host(), before);
  EXPECT_EQ(info(session).changes, 1U);
}

TEST_F(Operations, ALogThatCannotBeWrittenIsAWarningToTheObserver) {
  const Session session = make_session_with_edit();
  remove_tree(session.log_path());
  make_directories(session.log_path());
  EXPECT_EQ(review::discard(session, {}, observer).files.changes, 1U);
  EXPECT_EQ(observer.warnings.size(), 1U);
}

TEST_F(Operations, NothingIsDoneToAVersionThatWasNotShown) {
  const Session session = make_session_with_edit();
  const std::string shown = review::ReadOnlyReview(session, observer).review.version();
  files.host_write("notes.txt", "the person's\n");
  EXPECT_THROW(review::commit(session, {.version = shown}, observer), review::Stale);
  EXPECT_THROW(review::discard(session, {.version = shown}, observer), review::Stale);
  EXPECT_THROW(review::apply_answers(session, {.version = shown}, observer), review::Stale);
  EXPECT_EQ(info(session).changes, 1U);
}

TEST_F(Operations, ARewindRestoresDiscardedFilesAndRequests) {
  const Session session = make_session_with_edit();
  hold_request(session);
  const review::DiscardResult discarded = review::discard(session, {}, observer);
  EXPECT_EQ(discarded.files.changes, 1U);
  EXPECT_EQ(discarded.requests, 1U);
  EXPECT_FALSE(review::may_have_changes(session, observer));
  EXPECT_TRUE(review::has_checkpoint(session, fs::kDiscarded, observer));

  review::rewind(session, fs::kDiscarded, observer);
  EXPECT_EQ(info(session).changes, 1U);
  EXPECT_EQ(info(session).held, 1U);
}

TEST_F(Operations, AnswersCommitDropAndKeepItems) {
  files.write("rejected.txt", "no\n");
  files.write("skipped.txt", "later\n");
  const Session session = make_session_with_edit();
  hold_request(session);
  const review::ReadOnlyReview shown(session, observer);
  review::AnswersRequest request = {shown.review.version()};
  for (const review::Item& item : shown.review.items()) {
    if (item.name != "skipped.txt")
      request.answers[item.id] = {{item.name == "notes.txt" ? Choice::accept : Choice::reject}};
  }

  const review::AnswersResult result = review::apply_answers(session, request, observer);
  EXPECT_EQ(result.status, review::ReviewStatus::done);
  EXPECT_EQ(result.rejected, 1U);
  ASSERT_EQ(result.requests.size(), 1U);
  EXPECT_EQ(result.requests[0].action, approvals::Resolution::Action::dropped);
  EXPECT_EQ(on_host("notes.txt"), "new\n");
  EXPECT_EQ(files.host().size(), 1U);
  EXPECT_EQ(info(session).changes, 1U);
  EXPECT_EQ(info(session).held, 0U);
}

TEST_F(Operations, NoSessionIsRemovedIfOneHasChanges) {
  make_session("clean");
  make_session_with_edit("edited");
  review::RemoveRequest request = {files / "", {"clean", "edited"}};
  const std::optional<review::KeptSession> kept = review::remove_sessions(request, observer);
  ASSERT_TRUE(kept);
  EXPECT_EQ(kept->session, "edited");
  EXPECT_EQ(kept->reason.kind, KeepKind::staged_changes);
  EXPECT_EQ(Session::all().size(), 2U);

  request.force = true;
  EXPECT_FALSE(review::remove_sessions(request, observer));
  EXPECT_TRUE(Session::all().empty());
}

TEST_F(Operations, PruneSaysWhyItKeepsEachSession) {
  const std::vector<Session> sessions = {make_session("clean"), make_session("holding"),
                                         make_session("busy")};
  hold_request(sessions[1]);
  const session::Lock lock = sessions[2].lock(Session::Purpose::run);
  EXPECT_TRUE(review::prune({sessions, std::chrono::hours(1)}, observer).outcomes.empty());

  const review::PruneResult result = review::prune({sessions}, observer);
  ASSERT_EQ(result.outcomes.size(), 3U);
  EXPECT_FALSE(result.outcomes[0].kept);
  EXPECT_EQ(result.outcomes[1].kept.value().kind, KeepKind::held_requests);
  EXPECT_EQ(result.outcomes[2].kept.value().kind, KeepKind::in_use);
  EXPECT_FALSE(sessions[0].exists());
  EXPECT_EQ(Session::all().size(), 2U);
}

}  // namespace
}  // namespace escrow::test
