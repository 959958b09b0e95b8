// What the person does at any moment of a commit is never lost, and never leads it out of the workspace.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "fs/commit/commit.h"
#include "fs/commit/disk.h"
#include "tests/fs/staging.h"
#include "tests/support/faults.h"

namespace escrow::test {
namespace {

constexpr std::string_view kTheirs = "the person's own words";

void set_scene(Staging& scene) {
  for (const char* name : {"edited", "deleted", "moved", "gone/a", "inner/edited"})
    scene.host_write(name, name);
  for (const char* name : {"edited", "added", "inner/edited", "inner/added"})
    scene.write(name, "the agent's");
  scene.rename("moved", "arrived");
  for (const char* name : {"deleted", "gone/a", "gone"}) scene.remove(name);
}

bool has_their_words(const Staging& scene) {
  return std::ranges::any_of(scene.host(), [](const auto& each) { return each.second.ends_with(kTheirs); });
}

bool has_temporaries(const Staging& scene) {
  return std::ranges::any_of(
      scene.host(), [](const auto& each) { return each.first.find(".escrow-") != std::string::npos; });
}

// Runs `meddle` before the Nth call of a commit, for every N, and then `verify`.
void at_each_call(const std::function<void(Staging&)>& meddle,
                  const std::function<void(Staging&, const fs::CommitResult&)>& verify) {
  std::set<bool> outcomes;
  for (int moment = 1; !testing::Test::HasFailure(); ++moment) {
    SCOPED_TRACE(moment);
    Staging scene;
    set_scene(scene);
    int calls = 0;
    const auto hook = [&](const storage::Call&) {
      if (++calls == moment) meddle(scene);
    };
    fs::CommitResult result;
    before_each_call(hook, [&] { result = scene.commit(); });
    if (calls < moment) break;
    outcomes.insert(result.conflicts.empty());
    verify(scene, result);
    EXPECT_FALSE(has_temporaries(scene)) << testing::PrintToString(scene.host());
    EXPECT_FALSE(fs::needs_recovery(scene.store()));
  }
  EXPECT_EQ(outcomes.size(), 2);
}

class CommitRace : public testing::TestWithParam<const char*> {};

TEST_P(CommitRace, AWriteAtAnyMomentIsKept) {
  at_each_call([](Staging& scene) { scene.host_write(GetParam(), kTheirs); },
               [](Staging& scene, const fs::CommitResult& result) {
                 EXPECT_TRUE(scene.host()[GetParam()].ends_with(kTheirs));
                 EXPECT_EQ(scene.host().contains("inner/added"), result.conflicts.empty());
                 EXPECT_TRUE(scene.view()["inner/added"].ends_with("the agent's"));
               });
}

TEST_P(CommitRace, ASaveByRenamingAtAnyMomentIsKept) {
  const auto save = [](Staging& scene) {
    scene.host_write("draft", kTheirs);
    make_directories((scene / GetParam()).parent());
    fs::disk::replace(scene / "draft", scene / GetParam());
  };
  at_each_call(save, [](Staging& scene, const fs::CommitResult&) {
    EXPECT_TRUE(scene.host()[GetParam()].ends_with(kTheirs));
  });
}

INSTANTIATE_TEST_SUITE_P(To, CommitRace,
                         testing::Values("edited", "added", "deleted", "moved", "arrived", "gone/a",
                                         "gone/new"));

TEST(CommitRace, ASymlinkThatAppearsAtAnyMomentIsNotFollowed) {
  const Staging elsewhere;
  elsewhere.host_write("edited", "inner/edited");
  const Listing untouched = elsewhere.host();
  const auto divert = [&](Staging& scene) {
    fs::disk::rename(scene / "inner", scene / "aside");
    fs::disk::make_symlink(scene / "inner", (elsewhere / "").str());
  };
  at_each_call(divert, [&](Staging& scene, const fs::CommitResult& result) {
    EXPECT_EQ(elsewhere.host(), untouched);
    EXPECT_TRUE(
        scene.host()["aside/edited"].ends_with(result.conflicts.empty() ? "agent's" : "inner/edited"));
  });
}

TEST(CommitRace, AnEditBetweenACrashAndItsRecoveryIsKept) {
  struct Crash {};
  int notes = 0;
  for (int moment = 1; !HasFailure(); ++moment) {
    SCOPED_TRACE(moment);
    Staging scene;
    set_scene(scene);
    int calls = 0;
    const auto hook = [&](const storage::Call&) {
      if (++calls == moment) throw Crash();
    };
    try {
      before_each_call(hook, [&] { scene.commit(); });
      break;
    } catch (const Crash&) {
      scene.host_write("edited", kTheirs);
    }
    scene.reopen();
    const fs::Recovery recovery = fs::recover(scene.overlay());
    EXPECT_TRUE(scene.host()["edited"].ends_with(kTheirs));
    EXPECT_FALSE(has_temporaries(scene));
    EXPECT_EQ(recovery.notes.size(), scene.host().count("edited.before-escrow"));
    notes += recovery.notes.size();
  }
  EXPECT_GT(notes, 0);
}

// An editor may open the old file after the inspection, and hold it across the swap.
// Until the commit is done, that is noticed.
TEST(CommitRace, AWriteThroughAnOpenFileIsKept) {
  for (const std::string_view activity : {"writing", "applying", "keeping the old files"}) {
    Staging scene;
    set_scene(scene);
    Fd held;
    const auto write = [&](std::string_view now, uint64_t done, uint64_t total) {
      if (now == "writing" && !held) held = open_file(scene / "edited", O_WRONLY);
      if (now == activity && done + 1 == (now == "writing" ? 1 : total)) write_all(held.get(), kTheirs, "it");
    };
    EXPECT_EQ(scene.commit({.progress = write}).conflicts.size(), 1) << activity;
    EXPECT_TRUE(has_their_words(scene)) << activity;
  }
}

TEST(Commit, PutsGitsObjectsBeforeItsRefs) {
  Staging scene;
  for (const char* name : {"HEAD", "objects/aa/old", "refs/heads/main", "zzz"}) {
    scene.host_write(std::string(".git/") + name, "old");
  }
  for (const char* name : {"HEAD", "objects/aa/new", "refs/heads/main", "zzz"}) {
    scene.write(std::string(".git/") + name, "new");
  }
  scene.remove(".git/objects/aa/old");
  std::vector<std::string> order;
  const auto note = [&](const storage::Call& call) {
    if (call.kind != storage::Call::Kind::rename || call.flags == 0) return;
    const std::string_view name = call.entry.name;
    order.emplace_back(name.ends_with(".old") ? "old" : name);
  };
  before_each_call(note, [&] { scene.commit(); });
  EXPECT_EQ(order, (std::vector<std::string>{"new", "zzz", "HEAD", "main", "old"}));
}

}  // namespace
}  // namespace escrow::test
