#include "netproxy/capture/firewall.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
// The kernel's headers defer to the C library's only if those come first.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>

#include <vector>

#include "netproxy/capture/layout.h"
#include "netproxy/capture/netlink.h"
#include "rules/address.h"

namespace escrow::netproxy {
namespace {

constexpr const char* kTable = "escrow";
constexpr uint16_t kLogGroup = 1;
constexpr uint32_t kLoggedBytes = 128;
constexpr std::string_view kFirewallAction = "cannot set up nftables";

NetlinkMessage netfilter_message(int type, int flags, uint8_t family, uint16_t resource) {
  const nfgenmsg header{.nfgen_family = family, .version = NFNETLINK_V0, .res_id = htons(resource)};
  return {type, flags, bytes_of(header)};
}

NetlinkMessage creation(int what) {
  return netfilter_message(NFNL_SUBSYS_NFTABLES << 8 | what, NLM_F_CREATE | NLM_F_APPEND | NLM_F_ACK,
                           NFPROTO_INET, 0);
}

NetlinkMessage output_chain(const char* type, int priority) {
  NetlinkMessage chain = creation(NFT_MSG_NEWCHAIN);
  chain.put_text(NFTA_CHAIN_TABLE, kTable).put_text(NFTA_CHAIN_NAME, type).put_text(NFTA_CHAIN_TYPE, type);
  chain.nest(NFTA_CHAIN_HOOK, [&] {
    chain.put_big_endian(NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT).put_big_endian(NFTA_HOOK_PRIORITY, priority);
  });
  return chain;
}

// The expressions of one rule. All of them work on register 1.
class Rule {
 public:
  explicit Rule(NetlinkMessage& message) : message_(message) {}

  // The destination starts with these bytes of `address`.
  Rule& to(std::string_view address, size_t bytes = 16) {
    const rules::Address parsed = *rules::Address::parse(address);
    const std::string prefix = parsed.bytes().substr(0, bytes);
    meta(NFT_META_NFPROTO, NFT_CMP_EQ, parsed.is_v4() ? NFPROTO_IPV4 : NFPROTO_IPV6);
    return payload(NFT_PAYLOAD_NETWORK_HEADER, parsed.is_v4() ? 16 : 24, prefix);
  }

  Rule& to_port(uint16_t port) { return payload(NFT_PAYLOAD_TRANSPORT_HEADER, 2, bytes_of(htons(port))); }
  Rule& protocol(uint8_t number) { return meta(NFT_META_L4PROTO, NFT_CMP_EQ, number); }
  Rule& protocol_not(uint8_t number) { return meta(NFT_META_L4PROTO, NFT_CMP_NEQ, number); }

  // The kernel's answer to a connection to a closed port: RST and ACK, with the sequence number 0.
  Rule& refuses_connection() {
    protocol(IPPROTO_TCP).payload(NFT_PAYLOAD_TRANSPORT_HEADER, 13, bytes_of(uint8_t{TH_RST | TH_ACK}));
    return payload(NFT_PAYLOAD_TRANSPORT_HEADER, 4, bytes_of(uint32_t{0}));
  }

  void accept() {
    immediate(NFT_REG_VERDICT, [&] {
      message_.nest(NFTA_DATA_VERDICT, [&] { message_.put_big_endian(NFTA_VERDICT_CODE, NF_ACCEPT); });
    });
  }

  void redirect() {
    immediate(NFT_REG_1, [&] { message_.put(NFTA_DATA_VALUE, bytes_of(htons(kCapturePort))); });
    expression("redir", [&] { message_.put_big_endian(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1); });
  }

  Rule& log() {
    expression("log", [&] {
      message_.put(NFTA_LOG_GROUP, bytes_of(htons(kLogGroup))).put(NFTA_LOG_QTHRESHOLD, bytes_of(htons(1)));
    });
    return *this;
  }

  void reject() {
    expression("reject", [&] {
      message_.put_big_endian(NFTA_REJECT_TYPE, NFT_REJECT_ICMPX_UNREACH);
      message_.put(NFTA_REJECT_ICMP_CODE, bytes_of(uint8_t{NFT_REJECT_ICMPX_PORT_UNREACH}));
    });
  }

 private:
  template <typename Fill>
  void expression(const char* name, Fill fill) {
    message_.nest(NFTA_LIST_ELEM,
                  [&] { message_.put_text(NFTA_EXPR_NAME, name).nest(NFTA_EXPR_DATA, fill); });
  }

  template <typename Fill>
  void immediate(uint32_t target, Fill fill) {
    expression("immediate",
               [&] { message_.put_big_endian(NFTA_IMMEDIATE_DREG, target).nest(NFTA_IMMEDIATE_DATA, fill); });
  }

  Rule& compare(uint32_t operation, std::string_view value) {
    expression("cmp", [&] {
      message_.put_big_endian(NFTA_CMP_SREG, NFT_REG_1).put_big_endian(NFTA_CMP_OP, operation);
      message_.nest(NFTA_CMP_DATA, [&] { message_.put(NFTA_DATA_VALUE, value); });
    });
    return *this;
  }

  Rule& meta(uint32_t key, uint32_t operation, uint8_t value) {
    expression("meta", [&] {
      message_.put_big_endian(NFTA_META_KEY, key).put_big_endian(NFTA_META_DREG, NFT_REG_1);
    });
    return compare(operation, bytes_of(value));
  }

  Rule& payload(uint32_t base, uint32_t offset, std::string_view value) {
    expression("payload", [&] {
      message_.put_big_endian(NFTA_PAYLOAD_DREG, NFT_REG_1).put_big_endian(NFTA_PAYLOAD_BASE, base);
      message_.put_big_endian(NFTA_PAYLOAD_OFFSET, offset).put_big_endian(NFTA_PAYLOAD_LEN, value.size());
    });
    return compare(NFT_CMP_EQ, value);
  }

  NetlinkMessage& message_;
};

std::vector<NetlinkMessage> rule_set() {
  std::vector<NetlinkMessage> batch;
  const auto add = [&](const char* chain, auto describe) {
    NetlinkMessage& message = batch.emplace_back(creation(NFT_MSG_NEWRULE));
    message.put_text(NFTA_RULE_TABLE, kTable).put_text(NFTA_RULE_CHAIN, chain);
    message.nest(NFTA_RULE_EXPRESSIONS, [&] { describe(Rule(message)); });
  };
  const auto accept_local = [&](const char* chain) {
    add(chain, [](Rule rule) { rule.to("127.0.0.0", 1).accept(); });
    for (const std::string_view address : {kOwnAddress, std::string_view("::1"), kOwnAddress6}) {
      add(chain, [&](Rule rule) { rule.to(address).accept(); });
    }
  };

  batch.push_back(netfilter_message(NFNL_MSG_BATCH_BEGIN, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES));
  batch.emplace_back(creation(NFT_MSG_NEWTABLE)).put_text(NFTA_TABLE_NAME, kTable);

  batch.push_back(output_chain("filter", -190));
  add("filter", [](Rule rule) { rule.refuses_connection().log(); });
  accept_local("filter");
  add("filter", [](Rule rule) { rule.protocol_not(IPPROTO_TCP).log().reject(); });

  batch.push_back(output_chain("nat", -100));
  add("nat", [](Rule rule) { rule.to(kOwnAddress).protocol(IPPROTO_UDP).to_port(53).redirect(); });
  accept_local("nat");
  add("nat", [](Rule rule) { rule.protocol(IPPROTO_TCP).redirect(); });

  batch.push_back(netfilter_message(NFNL_MSG_BATCH_END, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES));
  return batch;
}

}  // namespace

Fd install_firewall() {
  // One socket does both jobs, and stays open: closing one that has changed the rules can wait for an RCU
  // grace period, which is longer than the whole of the start-up.
  NetlinkSocket socket(NETLINK_NETFILTER, kFirewallAction);
  NetlinkMessage subscribe =
      netfilter_message(NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, NLM_F_ACK, AF_UNSPEC, kLogGroup);
  subscribe.put(NFULA_CFG_CMD, bytes_of(nfulnl_msg_config_cmd{NFULNL_CFG_CMD_BIND}));
  subscribe.put(NFULA_CFG_MODE, bytes_of(nfulnl_msg_config_mode{htonl(kLoggedBytes), NFULNL_COPY_PACKET}));
  socket.request(subscribe, kFirewallAction);
  socket.request(rule_set(), kFirewallAction);
  return socket.duplicate();
}

}  // namespace escrow::netproxy
