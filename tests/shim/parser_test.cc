#include "shim/cli/parser.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace escrow::cli {
namespace {

using Words = std::vector<std::string>;

std::optional<Arguments> parse_for(Verb::Operands operands, const Words& words) {
  return parse({.name = "verb",
                .operands = operands,
                .flags = {{"--allow", "RULE", "", kRepeats}, {"-s,--session", "NAME"}, {"-q,--quiet"}}},
               words);
}

Words command_of(const Words& words) {
  return parse_for(Verb::Operands::command, words).value().operands;
}

TEST(Parser, LeavesTheCommandsWordsAlone) {
  const Words command = {"git", "-q", "--allow", "--help", "", "--", "[a,b]", "++"};
  Words with_mark = command;
  with_mark.insert(with_mark.begin(), {"-q", "--"});
  EXPECT_EQ(command_of(with_mark), command);
  EXPECT_EQ(command_of(command), command);
}

TEST(Parser, KeepsEveryValueWhole) {
  const auto arguments =
      parse_for(Verb::Operands::command, {"--allow", "[::1]", "--allow=[a,b]", "--allow", "", "x"});
  EXPECT_EQ(arguments.value().all("--allow"), (Words{"[::1]", "[a,b]", ""}));
  EXPECT_EQ(arguments.value().operands, Words{"x"});
}

TEST(Parser, FlagsMayFollowPaths) {
  const Arguments arguments = parse_for(Verb::Operands::names, {"a", "-q", "b", "--", "-c"}).value();
  EXPECT_TRUE(arguments.has("--quiet"));
  EXPECT_EQ(arguments.operands, (Words{"a", "b", "-c"}));
}

TEST(Parser, RefusesWhatItDoesNotKnow) {
  for (const Words& words : {Words{"--alow", "x"}, Words{"-z"}, Words{"--allow"}, Words{"--quiet=false"}}) {
    EXPECT_THROW(parse_for(Verb::Operands::command, words), UsageError) << words[0];
  }
  EXPECT_THROW(parse_for(Verb::Operands::none, {"stray"}), UsageError);
}

TEST(Parser, RefusesTwoValuesForAFlagThatTakesOne) {
  EXPECT_THROW(parse_for(Verb::Operands::none, {"-s", "a", "--session=b"}), UsageError);
  EXPECT_EQ(parse_for(Verb::Operands::none, {"-s", "a", "-q", "-q", "-sa"}).value().value("--session"), "a");
}

TEST(Parser, AsksForHelp) {
  EXPECT_FALSE(parse_for(Verb::Operands::command, {"-q", "--help"}));
}

}  // namespace
}  // namespace escrow::cli
