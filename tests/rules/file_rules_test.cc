#include "rules/file_rules.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace escrow::rules {
namespace {

constexpr Placement kStaged = {FileClass::stage, HostEntry::visible};
constexpr Placement kReadOnly = {FileClass::read, HostEntry::visible};
constexpr Placement kHidden = {FileClass::hide, HostEntry::absent};

class FileRulesTest : public testing::Test {
 protected:
  FileRulesTest() {
    rules_.add_root(AbsolutePath("/usr"), {kReadOnly});
    rules_.add_root(AbsolutePath("/home/me"), {{FileClass::scratch, HostEntry::ancestor}});
    rules_.add_root(AbsolutePath("/home/me/src/shop"), {kStaged, true});
  }

  Placement at(std::string_view path, bool is_directory = false) const {
    return rules_.classify(AbsolutePath(path), is_directory);
  }

  FileRules rules_;
};

TEST_F(FileRulesTest, TheLongestRootDecides) {
  rules_.add_root(AbsolutePath("/home/me/src/shop/vendor"), {kReadOnly, true});
  EXPECT_EQ(at("/home/me/src/shop/a.c"), kStaged);
  EXPECT_EQ(at("/home/me/src/shop/vendor/a.c"), kReadOnly);
  EXPECT_EQ(at("/home/me/src/shop/vendors"), kStaged);
}

TEST_F(FileRulesTest, TheLastOfManyPatternsDecides) {
  const AbsolutePath shop("/home/me/src/shop");
  for (int i = 0; i < 200; ++i)
    rules_.add_hide({shop, i % 2 == 0 ? fmt::format("a{}", i) : fmt::format("*-{}\xe9", i)});
  rules_.add_hide({shop, "!a2"});
  for (int i = 0; i < 200; ++i) {
    EXPECT_EQ(at(fmt::format("{}/a{}/file", shop.str(), i)), i % 2 == 0 && i != 2 ? kHidden : kStaged) << i;
    EXPECT_EQ(at(fmt::format("{}/b-{}\xe9", shop.str(), i)), i % 2 == 1 ? kHidden : kStaged) << i;
  }
}

TEST_F(FileRulesTest, WhatNoRootNamesIsHidden) {
  EXPECT_EQ(at("/var/log"), kHidden);
  EXPECT_EQ(at("/usr2"), kHidden);
  EXPECT_EQ(at("/home/other"), kHidden);
}

TEST_F(FileRulesTest, TheHomeIsEmptyAndWritable) {
  EXPECT_EQ(at("/home/me/notes"), (Placement{FileClass::scratch, HostEntry::absent}));
  EXPECT_EQ(at("/home/me/src/other/a"), (Placement{FileClass::scratch, HostEntry::absent}));
}

TEST_F(FileRulesTest, DirectoriesOnTheWayToARootExist) {
  EXPECT_EQ(at("/", true), (Placement{FileClass::read, HostEntry::ancestor}));
  EXPECT_EQ(at("/home", true), (Placement{FileClass::read, HostEntry::ancestor}));
  EXPECT_EQ(at("/home/me/src", true), (Placement{FileClass::scratch, HostEntry::ancestor}));
  EXPECT_EQ(rules_.leading_from(AbsolutePath()), (std::vector<std::string>{"home", "usr"}));
}

TEST_F(FileRulesTest, AHiddenDirectoryHidesAllInIt) {
  rules_.add_hide({AbsolutePath("/home/me/src/shop"), "secrets/"});
  rules_.add_hide({AbsolutePath("/home/me/src/shop"), "!secrets/public"});
  EXPECT_EQ(at("/home/me/src/shop/a/secrets/b/key"), kHidden);
  EXPECT_EQ(at("/home/me/src/shop/secrets/public"), kHidden);
  EXPECT_EQ(at("/home/me/src/shop/secrets", false), kStaged);
  EXPECT_EQ(at("/usr/secrets", true), kReadOnly);
}

TEST_F(FileRulesTest, NamingAPathLiftsOnlyABuiltInHide) {
  rules_.add_hide({AbsolutePath("/home/me"), "/.ssh", true});
  rules_.add_hide({AbsolutePath("/home/me"), "*.pem", false});
  rules_.add_root(AbsolutePath("/home/me"), {kReadOnly, true});
  rules_.add_root(AbsolutePath("/home/me/.ssh/known_hosts"), {kReadOnly, true});
  rules_.add_root(AbsolutePath("/home/me/a.pem"), {kReadOnly, true});
  EXPECT_EQ(at("/home/me/.ssh/known_hosts"), kReadOnly);
  EXPECT_EQ(at("/home/me/.ssh/id_ed25519"), kHidden);
  EXPECT_EQ(at("/home/me/a.pem"), kHidden);
}

TEST(IgnorePattern, MatchesAsGitDoes) {
  const std::vector<std::tuple<std::string, std::string, bool>> cases = {
      {"*.pem", "a/b/key.pem", true}, {"*.pem", "key.pem.txt", false},
      {"/top", "top", true},          {"/top", "a/top", false},
      {"a/*.c", "a/x.c", true},       {"a/*.c", "a/b/x.c", false},
      {"a/*.c", "z/a/x.c", false},    {"a/**/x", "a/x", true},
      {"a/**/x", "a/b/c/x", true},    {"a/**", "a", false},
      {"a/**", "a/b/c", true},        {"**/a/b", "a/a/b", true},
      {"[ab]?", "bz", true},          {"\\*", "x", false},
      {" .env \r", ".env", true}};
  for (const auto& [pattern, path, matches] : cases) {
    EXPECT_EQ(IgnorePattern(pattern).matches(path, false), matches) << pattern << " on " << path;
  }
}

TEST(IgnorePattern, RefusesOneThatCanMatchNothing) {
  for (const char* pattern : {"", "/", "!", "a/../b"})
    EXPECT_THROW(IgnorePattern{pattern}, UsageError) << pattern;
}

}  // namespace
}  // namespace escrow::rules
