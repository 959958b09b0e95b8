// Checkpoints keep their states and no more than those, through deletions, compactions and commits.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <random>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "fs/commit/recovery.h"
#include "fs/commit/rewind.h"
#include "fs/overlay/history.h"
#include "fs/overlay/writer.h"
#include "tests/fs/staging.h"

namespace escrow::test {
namespace {

class Checkpoints : public testing::Test, protected Staging {
 protected:
  AbsolutePath journal() const { return store() / "journal"; }

  void compact() {
    const fs::History history(*read_file(journal(), SIZE_MAX), journal());
    publish_file(journal(), fs::sealed_file(history.compacted([](const auto&) { return true; }, true)));
    reopen();
  }

  void drop(std::string_view name) {
    overlay().delete_checkpoint(name);
    fs::remove_leftovers(overlay());
  }

  std::mt19937 dice_{1};
};

TEST_F(Checkpoints, RandomHistoriesSurviveCompactionsAndDeletions) {
  for (const char* name : {"a/a", "a/b/c", "b"}) host_write(name, name);
  std::map<std::string, Listing> states;
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    for (int i = 0; i < 12; ++i) change_at_random(dice_, true);
    const Listing present = view();
    states[overlay().checkpoint("c" + std::to_string(round))] = present;
    while (states.size() > 6) {
      const auto doomed = std::next(states.begin(), dice_() % states.size());
      drop(doomed->first);
      states.erase(doomed);
    }
    if (dice_() % 4 == 0) compact();
    EXPECT_EQ(view(), present);
    if (dice_() % 3 != 0) continue;
    const auto& [name, state] = *std::next(states.begin(), dice_() % states.size());
    states.try_emplace(fs::rewind(overlay(), name).undo, present);
    EXPECT_EQ(view(), state);
  }
}

TEST_F(Checkpoints, DeletingOneFreesWhatOnlyItHolds) {
  write("shared", "in all of them");
  for (const char* name : {"one", "two", "three"}) {
    write("file", name);
    overlay().checkpoint(name);
  }
  remove("file");
  EXPECT_EQ(stored(), 4);
  drop("two");
  EXPECT_EQ(stored(), 3);
  drop("three");
  EXPECT_EQ(stored(), 2);
  fs::rewind(overlay(), "one");
  EXPECT_EQ(view(), (Listing{{"file", "100644 1 one"}, {"shared", "100644 1 in all of them"}}));
}

TEST_F(Checkpoints, ARewindSavesAStateWhoseCheckpointWasDeleted) {
  overlay().checkpoint("empty");
  write("file", "precious");
  overlay().checkpoint("full");
  drop("full");
  fs::rewind(overlay(), fs::rewind(overlay(), "empty").undo);
  EXPECT_EQ(view()["file"], "100644 1 precious");
}

TEST_F(Checkpoints, FrequentOnesDoNotHoldOffCompaction) {
  write("file", "text");
  size_t longest = 0;
  for (int round = 0; round < 21; ++round) {
    for (int i = 0; i < 1000; ++i) chmod("file", 0600 + round);
    overlay().checkpoint("");
    longest = std::max(longest, read_file(journal(), SIZE_MAX)->size());
  }
  EXPECT_LT(read_file(journal(), SIZE_MAX)->size(), longest / 4);
  fs::rewind(overlay(), "4");
  EXPECT_EQ(view()["file"], "100603 1 text");
}

TEST_F(Checkpoints, APartialCommitKeepsThemAndTheirCommittedRenamesStillShow) {
  for (const char* name : {"file", "directory/inner"}) host_write(name, name);
  rename("file", "moved");
  rename("directory", "elsewhere");
  write("staying", "first");
  const Listing before = view();
  overlay().checkpoint("before");
  write("staying", "second");
  commit({.paths = {*this / "moved", *this / "elsewhere"}});

  fs::rewind(overlay(), "before");
  EXPECT_EQ(view(), before);
  const fs::CommitResult rest = commit();
  ASSERT_EQ(rest.applied.size(), 1);
  EXPECT_EQ(host(), before);
  EXPECT_THROW(fs::rewind(overlay(), "before"), UsageError);
}

void work_at_random(Staging& scene, std::mt19937& dice, int changes) {
  for (int i = 0; i < changes; ++i) scene.change_at_random(dice, false);
  scene.write("staying", std::to_string(dice()));
}

// False if it chose none.
bool commit_at_random(Staging& scene, std::mt19937& dice) {
  const bool takes_all = dice() % 3 == 0;
  std::vector<AbsolutePath> paths;
  for (const fs::Change& change : fs::find_changes(scene.overlay())) {
    if (change.path.name() != "staying" && (takes_all || dice() % 2 == 0)) paths.push_back(change.path);
  }
  if (paths.empty()) return false;
  EXPECT_TRUE(scene.commit({.paths = paths}).conflicts.empty());
  return true;
}

TEST(CheckpointModel, ARewindGivesTheCheckpointsViewWhateverWasCommittedOrUndoneOfIt) {
  const char* const wanted = std::getenv("ESCROW_MODEL_SCENES");
  for (int seed = 0; seed < (wanted != nullptr ? std::atoi(wanted) : 200); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Staging scene;
    std::mt19937 dice(seed);
    work_at_random(scene, dice, 60);
    scene.commit();
    scene.reopen();
    work_at_random(scene, dice, 60);
    const bool undoes = seed % 4 == 0 && commit_at_random(scene, dice);
    // Later changes would stop the undo, so those are discarded, which leaves a checkpoint too.
    const bool discards = undoes && seed % 8 == 0;
    const std::string checkpoint(discards ? fs::kDiscarded : "before");
    if (discards) work_at_random(scene, dice, 20);
    const Listing before = scene.view();
    if (discards) {
      fs::discard(scene.overlay());
    } else {
      scene.overlay().checkpoint(checkpoint);
    }

    ASSERT_TRUE(!undoes || fs::undo(scene.overlay()).conflicts.empty());
    for (auto commits = discards ? 0 : dice() % 3 + (undoes ? 0 : 1); commits > 0; --commits)
      commit_at_random(scene, dice);
    work_at_random(scene, dice, 30);
    fs::remove_leftovers(scene.overlay());

    fs::rewind(scene.overlay(), checkpoint);
    EXPECT_EQ(scene.view(), before);
    for (const auto& [path, reason] : scene.commit().conflicts) ADD_FAILURE() << path.str() << ": " << reason;
    EXPECT_EQ(scene.host(), before);
  }
}

TEST_F(Checkpoints, AContentThatWasSharedIsNeverWrittenAgain) {
  write("file", "first");
  const AbsolutePath shared = inodes().store().path_of(node("file").content());
  fs::OverlayWriter(overlay()).share_contents();
  write("other", "text");
  commit({.paths = {*this / "other"}});
  reopen();
  write("file", "second");
  EXPECT_EQ(read_file(shared, SIZE_MAX), "first");
}

}  // namespace
}  // namespace escrow::test
