#include "rules/policy.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/error.h"
#include "rules/file_template.h"
#include "rules/policy_file.h"
#include "rules/profiles.h"

namespace escrow::rules {
namespace {

PathContext paths() {
  return {AbsolutePath("/home/me"), AbsolutePath("/home/me/shop")};
}

std::string refusal_of(std::string_view text) {
  try {
    const Policy policy(parse_policy_file(text, "p.toml", paths()));
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

std::vector<std::string> secrets_for(std::string_view command, const std::vector<Setting>& chosen = {}) {
  std::vector<std::string> names;
  for (const Setting& setting : with_profiles(chosen, command, paths())) {
    if (key_in_case(setting.key) == "keys") names.push_back(setting.value.substr(1));
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

TEST(PolicyFile, MakesPathsAbsolute) {
  const Policy policy(
      parse_policy_file("[files]\nread = ['~/data', '../lib']\nstage = 'x'", "p.toml", paths()));
  ASSERT_EQ(policy.read.size(), 2U);
  EXPECT_EQ(policy.read[0].value, "/home/me/data");
  EXPECT_EQ(policy.read[1].value, "/home/me/lib");
  EXPECT_EQ(policy.stage.at(0).value, "/home/me/shop/x");
}

TEST(PolicyFile, TakesAByteOrderMarkAndCarriageReturns) {
  EXPECT_EQ(refusal_of("\xef\xbb\xbf[net]\r\nallow = ['example.com']\r\n"), "accepted");
}

TEST(PolicyFile, AnErrorNamesTheLine) {
  EXPECT_EQ(refusal_of("[net]\nalow = ['a.test']"),
            "p.toml, line 2: there is no key net.alow; did you mean net.allow?");
  EXPECT_TRUE(refusal_of("[net]\n\nallow = ['a..b']").starts_with("p.toml, line 3: "));
  EXPECT_TRUE(refusal_of("[net\n").starts_with("p.toml, line 1: "));
}

TEST(Policy, DoesNotRepeatWhatMayBeACredential) {
  const std::string message = refusal_of("env.pass = ['made-up-token']");
  EXPECT_NE(message, "accepted");
  EXPECT_EQ(message.find("made-up"), std::string::npos);
}

TEST(Profiles, EveryOneIsAValidPolicy) {
  ASSERT_GE(built_in_profiles().size(), 3U);
  for (const Profile& profile : built_in_profiles())
    EXPECT_EQ(refusal_of(profile.text), "accepted") << profile.name;
}

TEST(Profiles, TheCommandsNameOrAFlagPicksOne) {
  EXPECT_TRUE(secrets_for("bash").empty());
  EXPECT_EQ(std::ranges::count(secrets_for("/opt/bin/claude"), "ANTHROPIC_API_KEY"), 1);
  EXPECT_EQ(std::ranges::count(secrets_for("bash", {{"profiles", " Codex", "--profile"}}), "CODEX_API_KEY"),
            1);
  EXPECT_THROW(secrets_for("bash", {{"profiles", "none-such", "--profile"}}), UsageError);
}

TEST(FileTemplate, FillsInVariables) {
  const std::map<std::string, std::string> values = {{"A", "abcdef"}};
  EXPECT_EQ(fill_template("{${A}} ${B|A} ${A:2} ${A:99} [${B?}]", values), "{abcdef} abcdef ef abcdef []");
  EXPECT_EQ(fill_template("${B}", values), std::nullopt);
}

}  // namespace
}  // namespace escrow::rules
