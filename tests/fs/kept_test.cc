// Saving kept files gives what the command saw, whatever it renamed and wherever the saving is cut short.
#include "fs/overlay/kept.h"

#include <gtest/gtest.h>

#include <random>

#include "base/file.h"
#include "tests/fs/staging.h"
#include "tests/support/faults.h"

namespace escrow::test {
namespace {

using Warnings = std::vector<std::string>;

// The bytes of each file beneath `top`, and "/" for each directory.
Listing part_of(const Listing& all, const std::string& top) {
  Listing part;
  for (const auto& [name, line] : all) {
    if (!name.starts_with(top + '/')) continue;
    const std::string bytes = line.substr(line.find(' ', line.find(' ') + 1) + 1);
    part[name.substr(top.size() + 1)] = line.starts_with("40") ? "/" : bytes;
  }
  return part;
}

// `home/kept` is kept in `saved`, where each of `files` holds its own name.
class KeptScene : public Staging {
 public:
  explicit KeptScene(const std::vector<std::string>& files) {
    for (const std::string& name : files) host_write("saved/" + name, name);
    make_directories(*this / "home");
    add_root("home", {{rules::FileClass::scratch, rules::HostEntry::visible}});
    add_root("home/kept", {.placement = {rules::FileClass::scratch, rules::HostEntry::visible},
                           .kept_in = *this / "saved",
                           .unkept = {"memory"}});
  }

  static std::string kept(std::string_view name) { return "home/kept/" + std::string(name); }
  void mv(std::string_view from, std::string_view to) { rename(kept(from), kept(to)); }
  void mkdir(std::string_view name) { make(kept(name), S_IFDIR | 0755); }
  void put(std::string_view name, std::string_view bytes) { write(kept(name), bytes); }
  void rm(std::string_view name) { remove(kept(name)); }

  Warnings save() { return fs::save_kept(overlay()); }
  Listing seen() { return part_of(view(), "home/kept"); }
  Listing saved() const { return part_of(host(), "saved"); }
  bool holds_kept_files() { return node("home/kept").staged != nullptr; }
};

class Shuffled : public KeptScene {
 public:
  Shuffled()
      : KeptScene({"log", "log.1", "a", "b", "d/old", "d/e/f", "file", "tree/leaf", "gone/x", "leaves"}) {
    mv("log.1", "log.2");
    mv("log", "log.1");
    put("log", "new");
    mv("a", "spare");
    mv("b", "a");
    mv("spare", "b");
    mv("d", "d.1");
    mkdir("d");
    put("d/new", "new");
    mv("file", "spare");
    mv("tree", "file");
    mv("spare", "tree");
    rm("gone/x");
    rm("gone");
    rename(kept("leaves"), "home/left");
  }
};

TEST(Kept, RenamesAreSavedRightlyAfterAnyFaultAtAnyStep) {
  const Listing expected = {{"a", "b"},           {"b", "a"},
                            {"d", "/"},           {"d/new", "new"},
                            {"d.1", "/"},         {"d.1/e", "/"},
                            {"d.1/e/f", "d/e/f"}, {"d.1/old", "d/old"},
                            {"file", "/"},        {"file/leaf", "tree/leaf"},
                            {"log", "new"},       {"log.1", "log"},
                            {"log.2", "log.1"},   {"tree", "file"}};
  for (const Fault& fault : all_faults()) {
    SCOPED_TRACE(fault);
    for (int step = 1; !HasFailure(); ++step) {
      SCOPED_TRACE(step);
      Shuffled scene;
      Warnings warnings;
      const Outcome outcome = inject(fault, step, [&] { warnings = scene.save(); });
      EXPECT_FALSE(outcome.failure);
      scene.reopen();
      if (!outcome.struck || (!fault.ends_process() && warnings.empty())) {
        EXPECT_EQ(scene.saved(), expected);
        EXPECT_FALSE(scene.holds_kept_files());
      }
      Listing seen = scene.seen();
      std::erase_if(seen, [](const auto& each) { return each.first.find(".draft-") != std::string::npos; });
      EXPECT_EQ(seen, expected);

      EXPECT_EQ(scene.save(), Warnings());
      EXPECT_EQ(scene.saved(), expected);
      EXPECT_FALSE(scene.holds_kept_files());
      EXPECT_EQ(part_of(scene.view(), "home")["left"], "leaves");
      if (outcome.struck) continue;
      EXPECT_GT(step, 50);
      break;
    }
  }
}

// The command's own changes are not synced either.
TEST(Kept, WhatWasSavedBeforeOutlivesAPowerCutInTheNextRun) {
  for (const Fault& fault : power_cuts(6)) {
    SCOPED_TRACE(fault);
    bool struck = true;
    for (int step = 1; struck && !HasFailure(); ++step) {
      SCOPED_TRACE(step);
      KeptScene scene({"log"});
      const auto rotate = [&] {
        scene.mv("log", "log.1");
        scene.put("log", "new");
        std::ignore = scene.save();
      };
      struck = inject(fault, step, rotate).struck;
      scene.reopen();
      std::ignore = scene.save();
      Listing saved = scene.saved();
      EXPECT_TRUE(saved["log"] == "log" || saved["log.1"] == "log") << testing::PrintToString(saved);
    }
  }
}

TEST(Kept, AFileThatHasLostItsBytesDoesNotReplaceTheSavedOne) {
  KeptScene scene({"talk"});
  scene.put("talk", "talk, and more");
  open_file(scene.inodes().store().path_of(scene.node("home/kept/talk").content()), O_WRONLY | O_TRUNC);
  EXPECT_EQ(scene.save().size(), 1);
  EXPECT_EQ(scene.saved(), (Listing{{"talk", "talk"}}));
}

TEST(Kept, OneFileThatCannotBeSavedIsNamedAndStopsNoOther) {
  KeptScene scene({"a"});
  for (const char* name : {"a", "large", "z"}) scene.put(name, "new");
  const auto refuse = [](const storage::Call& call) {
    if (call.kind == storage::Call::Kind::rename && std::string_view(call.entry.name) == "large")
      throw system_failure(ENOSPC, "injected");
  };
  Warnings warnings;
  before_each_call(refuse, [&] { warnings = scene.save(); });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_TRUE(warnings[0].starts_with((scene / "home/kept/large").str() + " is not saved")) << warnings[0];
  EXPECT_EQ(scene.saved(), (Listing{{"a", "new"}, {"z", "new"}}));
  EXPECT_EQ(scene.seen()["large"], "new");
}

TEST(Kept, ANewDirectoryJoinsTheOneThatAnotherSessionHasMade) {
  KeptScene scene({"a"});
  scene.mkdir("d");
  scene.put("d/ours", "ours");
  scene.host_write("saved/d/theirs", "theirs");
  EXPECT_EQ(scene.save(), Warnings());
  EXPECT_EQ(scene.saved(), (Listing{{"a", "a"}, {"d", "/"}, {"d/ours", "ours"}, {"d/theirs", "theirs"}}));
}

TEST(Kept, RandomChangesAreSavedAsTheCommandSawThem) {
  for (unsigned seed = 0; seed < 30 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto any_path = [&] {
      constexpr std::array kNames = {"a", "b", "c", "a", "b", "c", "memory"};
      std::string path = kNames.at(random() % kNames.size());
      while (random() % 2 == 0) path += std::string("/") + kNames.at(random() % kNames.size());
      return path;
    };
    KeptScene scene({"a/a/a", "a/b", "b/c", "c"});
    for (int step = 1; step <= 400 && !HasFailure(); ++step) {
      const std::string path = any_path();
      try {
        if (const unsigned dice = random() % 8; dice < 4) {
          scene.mv(path, any_path());
        } else if (dice == 4) {
          scene.mkdir(path);
        } else if (dice == 5 && scene.seen()[path] != "/") {
          scene.put(path, std::to_string(step));
        } else {
          scene.rm(path);
        }
      } catch (const Error&) {
        // Most paths do not exist, or are of the wrong kind.
      }
      if (step % 40 != 0) continue;
      SCOPED_TRACE(step);
      Listing seen = scene.seen();
      EXPECT_EQ(scene.save(), Warnings());
      scene.reopen();
      EXPECT_EQ(scene.seen(), seen);
      std::erase_if(seen, [](const auto& each) { return each.first.find("memory") != std::string::npos; });
      EXPECT_EQ(scene.saved(), seen);
    }
  }
}

}  // namespace
}  // namespace escrow::test
