#include "rules/host.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace escrow::rules {
namespace {

TEST(Host, EverySpellingBecomesOne) {
  const std::pair<const char*, const char*> cases[] = {
      {"Example.COM.", "example.com"},    {"Bücher.example", "xn--bcher-kva.example"},
      {"ｅxample。com", "example.com"},   {"_srv.a-b.test", "_srv.a-b.test"},
      {"[2001:DB8:0::1]", "2001:db8::1"}, {"::ffff:192.0.2.1", "192.0.2.1"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(Host::parse(text).value().str(), expected);
}

TEST(Host, RefusesAddressesInDisguiseAndWhatIsNoName) {
  for (const auto* text :
       {"2130706433", "0x7f.1", "0177.0.0.1", "127.1", "127.0.0.1.", "１２７.0.0.1", "a.0x10", "[127.0.0.1]",
        "fe80::1%lo", "", ".", "a..b", "a.b..", "-a.test", "a b", "a@b", "a/b", "a%2eb", "\xff.test"}) {
    EXPECT_FALSE(Host::parse(text)) << text;
  }
  EXPECT_FALSE(Host::parse(std::string("a.test\0.b.test", 14)));
  EXPECT_FALSE(Host::parse(std::string(64, 'a') + ".test"));
}

TEST(HostPattern, AWildcardMeansSubdomainsOnly) {
  const HostPattern pattern("*.example.com");
  EXPECT_TRUE(pattern.matches(*Host::parse("a.b.example.com")));
  for (const auto* text : {"example.com", "badexample.com", "a.example.com.test"}) {
    EXPECT_FALSE(pattern.matches(*Host::parse(text))) << text;
  }
  for (const auto* text : {"*", "a*.test", "*.192.0.2.1", "a.test:0", "a.test:65536", "a.test:"}) {
    EXPECT_THROW(HostPattern{text}, UsageError) << text;
  }
}

TEST(Address, KnowsWhatIsNotTheInternet) {
  const std::pair<const char*, const char*> cases[] = {{"127.8.8.8", "loopback"},
                                                       {"::1", "loopback"},
                                                       {"0.0.0.0", "unspecified"},
                                                       {"10.0.0.1", "private"},
                                                       {"172.31.255.255", "private"},
                                                       {"192.168.1.1", "private"},
                                                       {"fd00:ec2::254", "cloud platform"},
                                                       {"169.254.169.254", "link-local"},
                                                       {"::ffff:169.254.169.254", "link-local"},
                                                       {"64:ff9b::a9fe:a9fe", "link-local"},
                                                       {"fe80::1", "link-local"},
                                                       {"100.100.100.200", "cloud platform"},
                                                       {"100.64.0.1", "shared"},
                                                       {"168.63.129.16", "cloud platform"},
                                                       {"2002:7f00:1::", "6to4"},
                                                       {"::7f00:1", "reserved"},
                                                       {"224.0.0.1", "multicast"},
                                                       {"255.255.255.255", "reserved"},
                                                       {"172.32.0.0", "public"},
                                                       {"100.128.0.0", "public"},
                                                       {"2606:4700::1", "public"},
                                                       {"64:ff9b::808:808", "public"}};
  for (const auto& [text, use] : cases) {
    EXPECT_EQ(Address::parse(text).value().special_use().value_or("public"), use) << text;
  }
}

}  // namespace
}  // namespace escrow::rules
