#include "rules/gates.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "rules/net_policy.h"

namespace escrow::rules {
namespace {

bool matches(std::string_view rule, const std::vector<std::string>& words) {
  return CommandRule(true, rule, "").matches(words[0], words);
}

TEST(CommandRule, MatchesLeadingWordsPastOptions) {
  EXPECT_TRUE(matches("git push", {"/usr/bin/git", "push", "origin"}));
  EXPECT_TRUE(matches("git push", {"git", "-C", "..", "--no-pager", "push"}));
  EXPECT_TRUE(matches(" say  'two words' ", {"say", "two words"}));
  EXPECT_TRUE(matches("git\u00a0push", {"git", "push"}));
  EXPECT_FALSE(matches("git push", {"git"}));
  EXPECT_FALSE(matches("git push", {"git", "stash", "push"}));
  EXPECT_FALSE(matches("git push", {"git", "pushed"}));
  EXPECT_FALSE(matches("git push", {"legit", "push"}));
  EXPECT_THROW(CommandRule(true, " ", ""), UsageError);
}

TEST(NetPolicy, TheUpstreamTimeoutIsWrittenLikeAnyOtherTime) {
  NetPolicy policy;
  policy.set("upstream_timeout", "1h 30 min", "");
  EXPECT_EQ(policy.upstream_timeout(), std::chrono::minutes(90));
  for (const char* text : {"0", "500ms", "2d", "soon"})
    EXPECT_THROW(policy.set("upstream_timeout", text, ""), UsageError) << text;
}

TEST(NetPolicy, DenyBeatsAskBeatsHoldBeatsAllow) {
  NetPolicy policy;
  policy.set("unlisted", "ask", "");
  const Origin origin = {Host::parse("api.test").value()};
  EXPECT_EQ(policy.decide(origin, "POST", "/").action, NetAction::ask_once);
  for (const std::string_view action : {"allow", "hold", "ask", "deny"}) {
    policy.set(action, "POST api.test", "");
    EXPECT_EQ(name_of(policy.decide(origin, "POST", "/").action), action);
  }
}

TEST(NetPolicy, ATunnelIsNoWayAroundAGate) {
  const auto fate = [](std::string_view action, std::string_view rule) {
    NetPolicy policy;
    policy.set("tunnel", "api.test:443", "");
    policy.set(action, rule, "");
    return policy.decide_tunnel(Host::parse("api.test").value(), 443).value().action;
  };
  EXPECT_EQ(fate("ask", "api.test"), NetAction::ask);
  EXPECT_EQ(fate("ask", "POST api.test"), NetAction::deny);
  EXPECT_EQ(fate("hold", "api.test"), NetAction::deny);
}

}  // namespace
}  // namespace escrow::rules
