// A commit and an undo are whole or not at all, whichever I/O call fails and wherever the process dies.
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>

#include "base/error.h"
#include "base/file.h"
#include "fs/commit/commit.h"
#include "tests/fs/hooked_disk.h"
#include "tests/fs/staging.h"

namespace escrow::test {
namespace {

struct Setting {
  const char* name;
  bool undoing = false;
  bool plain_renames = false;  // the disk can neither exchange nor link, as some network disks cannot
  int stride = 1;              // of the sweeps that add a second fault to the first
  const char* store_in = "/dev/shm";
};

// One of each kind of change, ready to be committed or undone.
class Scene : public Staging {
 public:
  explicit Scene(const Setting& setting) : Staging("/dev/shm", setting.store_in), setting_(setting) {
    for (const char* name : {"edited", "deleted", "moved", "script", "becomes-directory", "gone/a", "tree/b",
                             "locked/edited", "becomes-file/c"}) {
      host_write(name, name);
    }
    host_chmod("locked", 0555);
    write("edited", "new text");
    write("added", "added");
    link("added", "twin");
    make("symlink", S_IFLNK | 0777, "edited");
    rename("moved", "tree/moved");
    rename("tree", "renamed");
    chmod("script", 0755);
    write("locked/edited", "new text");
    for (const char* name :
         {"deleted", "gone/a", "gone", "becomes-directory", "becomes-file/c", "becomes-file"}) {
      remove(name);
    }
    write("becomes-file", "file");
    make("becomes-directory", S_IFDIR | 0755);
    write("becomes-directory/d", "d");
    chmod("becomes-directory", 0555);

    before_ = host();
    after_ = staged_ = view();
    if (!setting.undoing) return;
    commit();
    std::swap(before_, after_);
  }

  // The disk of this setting, with `hook` before each of its calls.
  HookedDisk disk(const std::function<void(std::string_view call)>& hook) const {
    return HookedDisk([this, hook](std::string_view call, const AbsolutePath& path) {
      const bool for_undo = call == "link" && store().contains(path);
      if (setting_.plain_renames && (call == "exchange" || call == "rename" || for_undo)) {
        throw Error("unsupported", EINVAL);
      }
      hook(call);
    });
  }

  void act(fs::Disk& disk) {
    const bool stopped = setting_.undoing ? !fs::undo(overlay(), {}, &disk).conflicts.empty()
                                          : !commit({.disk = &disk}).conflicts.empty();
    if (stopped) throw std::logic_error("a conflict, though the person did nothing");
  }

  bool is_untouched() const { return host() == before_; }

  // Returns whether it had gone through. Either way, it must be possible to go on from here.
  bool expect_whole() {
    reopen();
    EXPECT_EQ(fs::recover(overlay()).notes, std::vector<std::string>());
    const bool went_through = host() == after_;
    EXPECT_EQ(host(), went_through ? after_ : before_);
    EXPECT_EQ(view(), staged_);
    EXPECT_FALSE(fs::needs_recovery(store()));

    fs::Disk sound;
    if (!went_through) act(sound);
    EXPECT_EQ(host(), after_);
    EXPECT_TRUE(setting_.undoing ? commit().conflicts.empty() : fs::undo(overlay()).conflicts.empty());
    EXPECT_EQ(host(), before_);
    EXPECT_EQ(view(), staged_);
    return went_through;
  }

 private:
  Setting setting_;
  Listing before_;
  Listing after_;
  Listing staged_;
};

// Runs `work` in a child that is killed before its `step`th change to a disk. False if it ends before that.
// To die before a call that only reads is to die before the next one that writes.
bool is_killed_at(Scene& scene, int step, const std::function<void(fs::Disk&)>& work) {
  const pid_t child = check(::fork(), "cannot fork");
  if (child == 0) {
    HookedDisk disk = scene.disk([&](std::string_view call) {
      if (call != "examine" && call != "list" && call != "open" && --step == 0) ::raise(SIGKILL);
    });
    try {
      scene.reopen();
      work(disk);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  EXPECT_TRUE(status == 0 || status == SIGKILL) << status;
  return status == SIGKILL;
}

class CommitFault : public testing::TestWithParam<Setting> {
 protected:
  // Fails the Nth call, for every N; or with `for_good` all later ones too, for one N in each stride.
  static void fail_each_call(bool for_good) {
    const int stride = for_good ? GetParam().stride : 1;
    int taken_back = 0;
    for (int doomed = 1; !HasFailure(); doomed += stride) {
      SCOPED_TRACE(doomed);
      Scene scene(GetParam());
      int calls = 0;
      HookedDisk disk = scene.disk([&](std::string_view) {
        ++calls;
        if (calls == doomed || (for_good && calls > doomed)) throw system_failure(ENOSPC, "injected");
      });
      std::string failure;
      try {
        scene.act(disk);
      } catch (const Error& error) {
        failure = error.what();
        EXPECT_EQ(error.code(), ENOSPC) << failure;
        EXPECT_TRUE(for_good || scene.is_untouched()) << "it must take itself back: " << failure;
      }
      if (calls < doomed) break;
      const bool went_through = scene.expect_whole();
      EXPECT_EQ(went_through, failure.empty() || failure.starts_with("the changes are applied")) << failure;
      taken_back += went_through ? 0 : 1;
    }
    EXPECT_GT(taken_back * stride, 50);
  }
};

TEST_P(CommitFault, WhenAnyOneCallFails) {
  fail_each_call(false);
}

TEST_P(CommitFault, WhenAllCallsFailFromAnyOneOn) {
  fail_each_call(true);
}

// Each recovery gets further than the last before it is killed too.
TEST_P(CommitFault, WhenKilledAtAnyStepAndAgainWhileRecovering) {
  std::map<bool, int> outcomes;
  for (int step = 1; !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    Scene scene(GetParam());
    if (!is_killed_at(scene, step, [&](fs::Disk& disk) { scene.act(disk); })) break;
    const int stride = GetParam().stride;
    int again = 1 + step % stride;
    while (is_killed_at(scene, again, [&](fs::Disk& disk) { fs::recover(scene.overlay(), &disk); }))
      again += stride;
    ++outcomes[scene.expect_whole()];
  }
  EXPECT_GT(outcomes[false], 20);
  EXPECT_GT(outcomes[true], 20);
}

INSTANTIATE_TEST_SUITE_P(Whole, CommitFault,
                         testing::Values(Setting{"Commit"}, Setting{"Undo", true, false, 7},
                                         Setting{"CommitWithPlainRenames", false, true, 7}),
                         [](const auto& each) { return each.param.name; });

TEST(Commit, WorksWithTheStoreOnAnotherFilesystem) {
  struct stat memory{};
  struct stat other{};
  ASSERT_TRUE(::stat("/dev/shm", &memory) == 0 && ::stat("/tmp", &other) == 0 &&
              memory.st_dev != other.st_dev);
  Scene scene({.store_in = "/tmp"});
  EXPECT_FALSE(scene.expect_whole());
}

TEST(Commit, IsTakenBackWhenItsProgressThrows) {
  for (const std::string_view activity : {"comparing", "writing", "applying", "keeping the old files"}) {
    Scene scene({});
    const auto interrupt = [&](std::string_view now, uint64_t done, uint64_t /*total*/) {
      if (now == activity && done == 3) fail("interrupted");
    };
    EXPECT_THROW(scene.commit({.progress = interrupt}), Error) << activity;
    EXPECT_TRUE(scene.is_untouched());
    EXPECT_FALSE(scene.expect_whole());
  }
}

}  // namespace
}  // namespace escrow::test
