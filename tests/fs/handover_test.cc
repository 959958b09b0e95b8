// Another process commits, undoes and discards while the command goes on changing files. There is no mount,
// so that a seed decides just when the command acts.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "fs/changes/inspection.h"
#include "fs/overlay/files.h"
#include "tests/fs/staging.h"

namespace escrow::test {
namespace {

class ServedScene : public Staging {
 public:
  ServedScene(unsigned seed, bool links) : dice(seed), links_(links) {
    for (auto count = dice() % 60; count > 0; --count) change_at_random(dice, links_);
    commit();
    reopen();
    inodes().mounted({[](fs::Node&) {}, [](const std::vector<fs::Invalidation>&) {}});
  }

  void work(unsigned most) {
    for (auto count = dice() % most; count > 0; --count) change_at_random(dice, links_);
    // Reading makes a later overwrite of another version a conflict.
    for (const auto& [name, line] : stored_view()) {
      if (!line.starts_with("100") || dice() % 4 != 0) continue;
      const MutexLock lock(inodes().mutex());
      fs::Files files(inodes(), [](const std::function<void()>& slow) { slow(); });
      files.open({}, node(name), O_RDONLY, false);
      handles_.push_back(&node(name));
      if (handles_.size() <= kMostHandles) continue;
      const auto closed = handles_.begin() + dice() % handles_.size();
      files.release(**closed);
      handles_.erase(closed);
    }
  }

  // What `fstat` says of each open file, whatever has become of the name that it was opened under.
  std::vector<std::pair<uint64_t, uint32_t>> open_files() {
    std::vector<std::pair<uint64_t, uint32_t>> files;
    files.reserve(handles_.size());
    for (fs::Node* each : handles_) {
      const uint32_t links = count_links(*each);
      files.emplace_back(inodes().inode_number(*each), links);
    }
    return files;
  }

  void expect_true_link_counts() {
    std::map<const fs::Node*, uint32_t> names;
    for (const fs::Node* each : handles_) names[each] = 0;
    for (const auto& [name, line] : view()) ++names[&node(name)];
    for (const auto& [each, count] : names) {
      if (each->directory) continue;
      EXPECT_EQ(count_links(*each), count) << fs::Tree::path_of(*each).value_or(AbsolutePath()).str();
    }
  }

  std::unique_ptr<fs::Overlay> borrow() {
    const auto pause = [this](bool freeze) {
      std::promise<fs::ContentId> first;
      std::future<fs::ContentId> paused = first.get_future();
      resumed_ = {};
      lending_ = std::async(std::launch::async, [this, freeze, first = std::move(first)]() mutable {
        overlay().lend(freeze, [&](fs::ContentId id) {
          std::future<fs::Rewrite> resumed = resumed_.get_future();
          first.set_value(id);
          return resumed.get();
        });
      });
      return paused.get();
    };
    const auto resume = [this](fs::Rewrite rewrite) {
      resumed_.set_value(rewrite);
      lending_.get();
    };
    return std::make_unique<fs::Overlay>(store(), rules(), fs::Overlay::Access::read_write,
                                         std::vector<GeneratedFile>(), nullptr, fs::Lender{pause, resume});
  }

  std::vector<AbsolutePath> some_of(const std::vector<fs::Change>& changes) {
    std::vector<AbsolutePath> paths;
    for (const fs::Change& change : changes) {
      if (!links_ && dice() % 3 == 0) paths.push_back(change.path);
    }
    return paths;
  }

  // Also checks that no two files have the same.
  std::map<std::string, uint64_t> inode_numbers() {
    std::map<std::string, uint64_t> numbers;
    std::map<uint64_t, const fs::Node*> holders;
    for (const auto& [name, line] : view()) {
      fs::Node& file = node(name);
      numbers[name] = inodes().inode_number(file);
      EXPECT_EQ(holders.try_emplace(numbers[name], &file).first->second, &file) << name;
    }
    return numbers;
  }

  std::mt19937 dice;

 private:
  static constexpr size_t kMostHandles = 4;

  uint32_t count_links(const fs::Node& file) {
    fs::Node& refreshed = *inodes().find(file.id);
    inodes().resolver().refresh(refreshed);
    return file.removed() ? 0 : file.stat().links;
  }

  const bool links_;
  std::vector<fs::Node*> handles_;
  std::promise<fs::Rewrite> resumed_;
  std::future<void> lending_;
};

std::string text_of(const std::vector<fs::Conflict>& conflicts) {
  std::string text;
  for (const auto& [path, reason] : conflicts) text += path.str() + ": " + reason + '\n';
  return text;
}

void act_unnoticed(ServedScene& scene) {
  scene.work(30);
  const std::unique_ptr<fs::Overlay> borrowed = scene.borrow();
  fs::Inspection inspection(borrowed->snapshot(), {}, "session");
  const fs::CommitOptions options{.paths = scene.some_of(inspection.set().changes)};
  scene.work(12);
  const Listing before = scene.stored_view();
  const bool looks = scene.dice() % 3 == 0;
  const auto numbers = looks ? scene.inode_numbers() : std::map<std::string, uint64_t>();
  const auto open_files = scene.open_files();

  if (scene.dice() % 4 == 0 && fs::last_commit(scene.store())) {
    SCOPED_TRACE("undo");
    fs::undo(*borrowed);
  } else {
    ASSERT_EQ(text_of(fs::commit(*borrowed, inspection, options).conflicts), "");
  }
  fs::remove_leftovers(scene.overlay());
  ASSERT_EQ(scene.stored_view(), before);
  ASSERT_EQ(scene.open_files(), open_files);
  if (looks || scene.dice() % 3 == 0) scene.expect_true_link_counts();
  if (!looks) return;
  ASSERT_EQ(scene.view(), before);
  ASSERT_EQ(scene.inode_numbers(), numbers);
}

class Handover : public testing::TestWithParam<bool> {};

TEST_P(Handover, NoCommitOrUndoChangesTheViewAndTheLastCommitGivesItToTheHost) {
  const char* const wanted = std::getenv("ESCROW_MODEL_SCENES");
  for (int seed = 0; seed < (wanted != nullptr ? std::atoi(wanted) : 15) && !HasFailure(); ++seed) {
    ServedScene scene(seed, GetParam());
    for (int round = 0; round < 12 && !HasFailure(); ++round) {
      SCOPED_TRACE(fmt::format("seed {}, round {}", seed, round));
      act_unnoticed(scene);
      if (scene.dice() % 8 != 0) continue;
      fs::discard(*scene.borrow());
      ASSERT_EQ(scene.view(), scene.host());
      scene.inode_numbers();
    }
    const Listing last = scene.view();
    ASSERT_EQ(text_of(scene.commit().conflicts), "") << seed;
    ASSERT_EQ(scene.host(), last) << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(With, Handover, testing::Bool(),
                         [](const auto& each) { return each.param ? "HardLinks" : "PartialCommits"; });

}  // namespace
}  // namespace escrow::test
