// The decisions about one request that need no connection.
#include <gtest/gtest.h>

#include <cstdlib>

#include "base/base64.h"
#include "netproxy/scrub/authentication.h"
#include "netproxy/scrub/issued_tokens.h"
#include "netproxy/upstream/company_proxy.h"

namespace escrow::netproxy {
namespace {

rules::Origin origin(std::string_view host, uint16_t port = 443, bool tls = true) {
  return {rules::Host::parse(host).value(), port, tls};
}

class Binding : public testing::Test {
 protected:
  static secrets::Credentials make() {
    ::setenv("MADE_UP", "real-key-0123456789", 1);
    rules::SecretBindings bindings;
    bindings.bind("MADE_UP@api.test,*.cdn.test:8443", "a test");
    bindings.set("MADE_UP", "exclusive", "true", "a test");
    return {bindings, "a key of sixteen bytes or more"};
  }

  bool is_swapped(const rules::Origin& to) const {
    Fields fields;
    fields.add("Authorization", "token " + placeholder_);
    swap_placeholders(credentials_, to, fields);
    return fields.get("authorization") == "token real-key-0123456789";
  }

  bool passes(const std::string& target, const std::string& name = "Accept",
              const std::string& value = "") const {
    RequestHead request;
    request.target = target;
    request.fields.add(name, value);
    try {
      enforce_exclusive(credentials_, origin("api.test"), request);
      return true;
    } catch (const Refusal&) {
      return false;
    }
  }

  const secrets::Credentials credentials_ = make();
  const std::string placeholder_ = credentials_.placeholders().at("MADE_UP");
};

TEST_F(Binding, NamesExactlyTheHostsThatGetTheValue) {
  EXPECT_TRUE(is_swapped(origin("api.test")));
  EXPECT_TRUE(is_swapped(origin("a.b.cdn.test", 8443)));
  EXPECT_FALSE(is_swapped(origin("a.cdn.test")));
  EXPECT_FALSE(is_swapped(origin("sub.api.test")));
  EXPECT_FALSE(is_swapped(origin("api.test.example")));
  EXPECT_FALSE(is_swapped(origin("api.test", 443, false)));
}

TEST_F(Binding, ExclusiveLeavesNoRoomForASecondCredential) {
  EXPECT_TRUE(passes("/?beta=true&monkey=1", "Authorization", "Bearer " + placeholder_));
  EXPECT_TRUE(passes("/", "Authorization", "Basic " + base64_encode("me:" + placeholder_)));
  EXPECT_FALSE(passes("/", "X-Api-Key", placeholder_ + ", theirs"));
  EXPECT_FALSE(passes("/", "X_API_KEY", "theirs"));
  EXPECT_FALSE(passes("/", "Authorization", "Basic " + base64_encode("their-key-0123:" + placeholder_)));
  EXPECT_FALSE(passes("/?a=1;%6Bey=theirs"));
}

TEST(IssuedTokens, GoBackToTheirIssuerItsSiblingsAndTheirUrl) {
  IssuedTokens issued;
  const secrets::Find token{.text = "token", .before = R"({"url": "https:\/\/store.example\/blob?jwt=)"};
  issued.note(token, origin("auth.registry.test").host);
  for (const auto* host : {"auth.registry.test", "registry.test", "www.registry.test", "store.example"}) {
    EXPECT_TRUE(issued.may_go_to(token, origin(host).host)) << host;
  }
  EXPECT_FALSE(issued.may_go_to(token, origin("other.test").host));
  EXPECT_FALSE(issued.may_go_to({.text = "another"}, origin("registry.test").host));
}

CompanyProxy company(std::map<std::string, const char*> variables) {
  return CompanyProxy([&](const char* name) { return variables[name]; });
}

TEST(CompanyProxy, FollowsNoProxyAsCurlDoes) {
  const CompanyProxy proxy =
      company({{"HTTPS_PROXY", "corp:3128"}, {"no_proxy", "a.test, *.b.test,c.test:8443 192.0.2.0/24"}});
  for (const auto* host : {"a.test", "x.a.test", "x.b.test", "192.0.2.7"}) {
    EXPECT_EQ(proxy.server_for(origin(host)), nullptr) << host;
  }
  EXPECT_EQ(proxy.server_for(origin("c.test", 8443)), nullptr);
  EXPECT_EQ(proxy.server_for(origin("d.test", 80, false)), nullptr);
  for (const auto* host : {"xa.test", "c.test"}) EXPECT_NE(proxy.server_for(origin(host)), nullptr) << host;
}

TEST(CompanyProxy, AUrlThatCannotBeUsedIsAnError) {
  EXPECT_THROW(company({{"HTTPS_PROXY", "socks5://corp"}}), UsageError);
  EXPECT_THROW(company({{"http_proxy", "http://corp:port"}}), UsageError);
}

}  // namespace
}  // namespace escrow::netproxy
