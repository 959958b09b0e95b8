#include "approvals/sensitive_names.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <span>

#include "base/error.h"

namespace escrow::approvals {
namespace {

AbsolutePath at(std::string_view path) {
  return AbsolutePath("/work").resolve(path);
}

rules::FileRules sensitive(const std::vector<std::string>& patterns) {
  rules::FileRules files;
  for (const std::string& pattern : patterns) files.add_mask({at("."), pattern});
  return files;
}

TEST(SensitiveNames, KeepsNothingOfRenamesThatChangeNoSensitiveName) {
  const rules::FileRules files = sensitive({"data/*.csv", "*.pem", "src/**/*.key", "private/"});
  SensitiveNames names(files);
  for (int i = 0; i < 1000; ++i) {
    const auto numbered = [&](std::string_view name) { return at(fmt::format("{}{}", name, i)); };
    names.follow(numbered("build/a"), numbered("out/b"), true);
    names.follow(numbered("src/a"), numbered("src/deeper/b"), true);
    names.follow(numbered("src/file"), numbered("/elsewhere/file"), false);
    names.follow(numbered("data/temporary"), at("data/rows.csv"), false);
    names.follow(numbered("private/a"), numbered("private/b"), true);
  }
  EXPECT_EQ(names.size(), 0);
}

TEST(SensitiveNames, KeepsEachNameOnceHoweverOftenItIsUsed) {
  const rules::FileRules files = sensitive({"data/*.csv"});
  SensitiveNames names(files);
  names.follow(at("data"), at("a"), true);
  for (int i = 0; i < 1000; ++i) {
    names.follow(at("a"), at("b"), true);
    names.follow(at("b"), at("a"), true);
  }
  EXPECT_EQ(names.size(), 2);
  EXPECT_TRUE(names.contains(at("b/rows.csv")));
  EXPECT_FALSE(names.contains(at("b/notes")));
}

TEST(SensitiveNames, IsFullBeforeNamesThatDoubleUseUpTheMemory) {
  const rules::FileRules files = sensitive({"a/rows"});
  SensitiveNames names(files);
  const std::string name(250, 'n');
  names.follow(at("a/rows"), at("a/moved"), false);
  for (int i = 0; i < 40; ++i) {
    names.follow(at("a"), at("b") / name, true);
    names.follow(at("b"), at("a") / name / "x", true);
    names.follow(at("a"), at("b/y"), true);
    if (names.is_full()) break;
  }
  EXPECT_TRUE(names.is_full());
}

// The model keeps every rename, and tries every way back through them.
using Renames = std::vector<std::pair<AbsolutePath, AbsolutePath>>;

bool was_ever_masked(const rules::FileRules& files, const AbsolutePath& path,
                     std::span<const Renames::value_type> renames) {
  if (files.masks(path)) return true;
  for (; !renames.empty(); renames = renames.first(renames.size() - 1)) {
    const auto& [from, to] = renames.back();
    const std::optional<std::string_view> rest = path.relative_to(to);
    if (rest && was_ever_masked(files, from.resolve(*rest), renames.first(renames.size() - 1))) return true;
  }
  return false;
}

TEST(SensitiveNames, AgreesWithAModelThatKeepsEveryRename) {
  const std::vector<std::vector<std::string>> policies = {{"a/*.csv"},
                                                          {"*.csv"},
                                                          {"a/"},
                                                          {"a/**/b/*.csv"},
                                                          {"**/a/b"},
                                                          {"a/**", "!b"},
                                                          {"*/b/x.csv", "/c/a/"},
                                                          {"*.csv", "!a/**/*.csv"}};
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    const auto any_path = [&](unsigned deepest) {
      constexpr auto kNames = std::to_array<std::string_view>({"a", "b", "c", "x.csv"});
      AbsolutePath path = at(random() % 8 == 0 ? "/outside" : ".");
      for (unsigned left = 1 + random() % deepest; left > 0; --left)
        path = path / kNames.at(random() % kNames.size());
      return path;
    };
    const rules::FileRules files = sensitive(policies[seed % policies.size()]);
    SensitiveNames names(files);
    Renames renames;
    while (renames.size() < 8) {
      const AbsolutePath from = any_path(3);
      const AbsolutePath to = any_path(2);
      if (from.contains(to) || to.contains(from)) continue;
      renames.emplace_back(from, to);
      names.follow(from, to, true);
    }
    for (int i = 0; i < 200; ++i) {
      const AbsolutePath path = any_path(4);
      ASSERT_EQ(names.contains(path), was_ever_masked(files, path, renames))
          << path.str() << ", seed " << seed;
    }
  }
}

}  // namespace
}  // namespace escrow::approvals
