#include "rules/net_policy.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace escrow::rules {
namespace {

NetPolicy policy_of(std::initializer_list<std::pair<const char*, const char*>> settings) {
  NetPolicy policy;
  for (const auto& [key, value] : settings) policy.set(key, value, "a test");
  return policy;
}

// `request` is "METHOD [http://]HOST[:PORT]/PATH".
bool allows(const NetPolicy& policy, std::string_view request) {
  const std::string_view method = request.substr(0, request.find(' '));
  std::string_view url = request.substr(method.size() + 1);
  const bool tls = !url.starts_with("http://");
  if (!tls) url.remove_prefix(7);
  const auto [host, port] = Authority::parse(url.substr(0, url.find('/'))).value();
  const Origin origin{host, port.value_or(tls ? 443 : 80), tls};
  return policy.decide(origin, method, normalize_path(url.substr(url.find('/')))).allowed();
}

void expect(const NetPolicy& policy, std::initializer_list<const char*> allowed,
            std::initializer_list<const char*> denied) {
  for (const char* request : allowed) EXPECT_TRUE(allows(policy, request)) << request;
  for (const char* request : denied) EXPECT_FALSE(allows(policy, request)) << request;
}

TEST(NetPolicy, AllowsNothingAtFirst) {
  expect(NetPolicy(), {}, {"GET a.test/", "GET http://a.test/"});
}

TEST(NetPolicy, AnAllowIsNarrowAndADenyIsWide) {
  expect(
      policy_of({{"allow", "a.test"}, {"allow", "http://b.test:8080"}, {"allow", " https://C.test/?q#f "}}),
      {"POST a.test/x", "GET http://b.test:8080/", "GET c.test/x"},
      {"GET http://a.test/", "GET a.test:8443/", "GET http://a.test:443/", "GET b.test:8080/"});
  expect(policy_of({{"deny", "a.test"}, {"allow", "a.test"}, {"unlisted", "allow"}}), {"GET b.test/"},
         {"GET a.test/", "GET http://a.test:8080/"});
}

TEST(NetPolicy, MatchesMethodsAndPaths) {
  expect(policy_of({{"allow", "get, POST a.test/repos/*/issues/**"}}),
         {"HEAD a.test/repos/x/issues", "POST a.test/repos/x/issues/1/2", "GET a.test/%72epos/x/issues/"},
         {"PUT a.test/repos/x/issues", "GET a.test/repos/x/y/issues", "GET a.test/repos/x/issuesX",
          "GET a.test/Repos/x/issues"});
}

TEST(NetPolicy, APathPassesOnlyIfEveryReadingOfItDoes) {
  expect(policy_of({{"allow", "a.test/public/**"}}),
         {"GET a.test/public/@scope%2Fname", "GET a.test/x/../public/a", "GET a.test/public/a;v=1"},
         {"GET a.test/public/../x", "GET a.test/public/%2E./x", "GET a.test/public/..%2fx",
          "GET a.test/public/..;/x", "GET a.test/public/..\\x", "GET a.test/public/%252e%252e/x",
          "GET a.test/public%2Fa"});
  expect(policy_of({{"allow", "a.test"}, {"deny", "a.test/admin"}}), {"GET a.test/administer"},
         {"GET a.test//admin", "GET a.test/ADMIN/", "GET a.test/%61dmin", "GET a.test/admin;a",
          "GET a.test/admin%00a"});
}

TEST(NetPolicy, GroupsDownloadAndDoNotPublish) {
  const auto group = [](const char* name) { return policy_of({{"allow", name}}); };
  expect(group("@npm"),
         {"GET registry.npmjs.org/@a%2fb", "POST registry.npmjs.org/-/npm/v1/security/advisories/bulk"},
         {"PUT registry.npmjs.org/a", "GET pypi.org/"});
  expect(group("@pypi"), {"GET files.pythonhosted.org/a"},
         {"POST upload.pypi.org/legacy/", "POST pypi.org/"});
  expect(group("@crates"), {"GET index.crates.io/se/rd/serde"}, {"PUT crates.io/api/v1/crates/new"});
  expect(group("@go"), {"GET proxy.golang.org/a/@v/list"}, {"GET storage.googleapis.com/another/a"});
  expect(group("@maven"), {"GET repo.maven.apache.org/maven2/a"}, {"PUT repo.maven.apache.org/maven2/a"});
  expect(group("@debian"), {"GET http://deb.debian.org/debian/a"}, {"PUT http://deb.debian.org/a"});
  expect(group("@github"), {"POST github.com/a/b.git/git-upload-pack"},
         {"POST github.com/a/b.git/git-receive-pack", "POST api.github.com/gists"});
}

TEST(NetPolicy, ASpecialAddressNeedsPrivateResolveOrARuleOfItsOwn) {
  const NetPolicy policy = policy_of({{"unlisted", "allow"},
                                      {"private", "10.20.0.0/15"},
                                      {"resolve", "pinned.test=127.0.0.1"},
                                      {"allow", "192.168.0.5"}});
  const auto permits = [&](const char* host, const char* address) {
    return policy.permits_address(Host::parse(host).value(), Address::parse(address).value());
  };
  EXPECT_TRUE(permits("a.test", "8.8.8.8"));
  EXPECT_TRUE(permits("a.test", "10.21.255.255"));
  EXPECT_TRUE(permits("pinned.test", "127.0.0.1"));
  EXPECT_TRUE(permits("192.168.0.5", "192.168.0.5"));
  for (const auto* address : {"10.22.0.0", "127.0.0.1", "192.168.0.5", "169.254.169.254", "fd00:ec2::254"}) {
    EXPECT_FALSE(permits("a.test", address)) << address;
  }
  EXPECT_FALSE(permits("169.254.169.254", "169.254.169.254"));
}

TEST(NetPolicy, AGatewayMayBeOnAPrivateNetworkButIsNoMetadataService) {
  const NetPolicy policy = policy_of({{"gateway", "https://me:pw@LLM.test/v1/?q"}, {"allow", "a.test"}});
  const auto permits = [&](const char* host, const char* address) {
    return policy.permits_address(Host::parse(host).value(), Address::parse(address).value());
  };
  for (const auto* address : {"10.0.0.1", "100.64.0.1", "127.0.0.1", "fd12::1"}) {
    EXPECT_TRUE(permits("llm.test", address)) << address;
    EXPECT_FALSE(permits("a.test", address)) << address;
  }
  for (const auto* address : {"169.254.169.254", "100.100.100.200", "fd00:ec2::254", "168.63.129.16"})
    EXPECT_FALSE(permits("llm.test", address)) << address;
  expect(policy, {"POST llm.test/v1/messages"}, {"POST llm.test/admin", "POST http://llm.test/v1/messages"});
}

TEST(NetPolicy, ATunnelCannotBeUsedToPassADeny) {
  const NetPolicy policy = policy_of({{"tunnel", "*.a.test:22"},
                                      {"tunnel", "git.a.test:443"},
                                      {"deny", "DELETE git.a.test"},
                                      {"deny", "prod.a.test"}});
  const Host git = *Host::parse("git.a.test");
  EXPECT_TRUE(policy.decide_tunnel(git, 22).value().allowed());
  EXPECT_FALSE(policy.decide_tunnel(git, 443).value().allowed());
  EXPECT_FALSE(policy.decide_tunnel(git, 23));
  EXPECT_FALSE(policy.decide_tunnel(*Host::parse("prod.a.test"), 22).value().allowed());
}

TEST(NetPolicy, RefusesARuleThatWouldNotDoWhatItSeemsTo) {
  for (const auto* rule : {"", "*", "a.test b.test", "a.test,b.test", "DELTE a.test", "ssh://a.test",
                           "me:pw@a.test", "10.0.0.0/8", "@unknown"}) {
    EXPECT_THROW(policy_of({{"deny", rule}}), UsageError) << rule;
  }
}

}  // namespace
}  // namespace escrow::rules
