#include "session/view/environment.h"

#include <gtest/gtest.h>

namespace escrow::session {
namespace {

TEST(Environment, OnlyWhatIsNamedPasses) {
  const std::vector<rules::Setting> settings = {
      {"env.pass", "MY_*"}, {"env.pass", "UNSET"}, {"env.pass", "A=b=c"}};
  EXPECT_EQ(passed_variables(settings, {{"MY_X", "1"}, {"NOT_MY_X", "2"}, {"A", "3"}}),
            (Environment{{"MY_X", "1"}, {"A", "b=c"}}));
}

TEST(Environment, GitSettingsFromTwoSidesJoin) {
  Environment environment = {
      {"GIT_CONFIG_COUNT", "1"}, {"GIT_CONFIG_KEY_0", "a.a"}, {"GIT_CONFIG_VALUE_0", "1"}};
  merge_environment(environment,
                    {{"GIT_CONFIG_COUNT", "1"}, {"GIT_CONFIG_KEY_0", "b.b"}, {"GIT_CONFIG_VALUE_0", "2"}});
  EXPECT_EQ(environment, (Environment{{"GIT_CONFIG_COUNT", "2"},
                                      {"GIT_CONFIG_KEY_0", "a.a"},
                                      {"GIT_CONFIG_VALUE_0", "1"},
                                      {"GIT_CONFIG_KEY_1", "b.b"},
                                      {"GIT_CONFIG_VALUE_1", "2"}}));
}

}  // namespace
}  // namespace escrow::session
