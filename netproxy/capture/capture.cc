#include "netproxy/capture/capture.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

#include "base/error.h"
#include "base/file.h"
#include "netproxy/capture/firewall.h"
#include "netproxy/capture/layout.h"
#include "netproxy/capture/netlink.h"
#include "netproxy/io/socket.h"

namespace escrow::netproxy {
namespace {

constexpr int kLoopbackIndex = 1;
constexpr int kCreate = NLM_F_CREATE | NLM_F_EXCL | NLM_F_ACK;
constexpr std::string_view kAction = "cannot set up the sandbox's network";

// False if the kernel or the container does not let it be set.
bool set_parameter(std::string_view name, std::string_view value) {
  const Fd file(::open(fmt::format("/proc/sys/net/{}", name).c_str(), O_WRONLY | O_CLOEXEC));
  return file && ::write(file.get(), value.data(), value.size()) >= 0;
}

void raise_loopback(NetlinkSocket& routing) {
  const ifinfomsg link{.ifi_index = kLoopbackIndex, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  routing.request(NetlinkMessage(RTM_NEWLINK, NLM_F_ACK, bytes_of(link)), kAction);
}

// Gives the sandbox an address that is not loopback, and a default route from it that ends in `lo`.
void route_everything(NetlinkSocket& routing, std::string_view own_address) {
  const rules::Address own = *rules::Address::parse(own_address);
  const uint8_t family = own.is_v4() ? AF_INET : AF_INET6;
  const ifaddrmsg address{.ifa_family = family,
                          .ifa_prefixlen = static_cast<uint8_t>(8 * own.bytes().size()),
                          .ifa_flags = IFA_F_NODAD,
                          .ifa_index = kLoopbackIndex};
  routing.request(NetlinkMessage(RTM_NEWADDR, kCreate, bytes_of(address)).put(IFA_LOCAL, own.bytes()),
                  kAction);

  // IPv6 turns a unicast route through `lo` into a rejecting one.
  const rtmsg route{.rtm_family = family,
                    .rtm_table = RT_TABLE_MAIN,
                    .rtm_protocol = RTPROT_STATIC,
                    .rtm_scope = RT_SCOPE_LINK,
                    .rtm_type = own.is_v4() ? uint8_t{RTN_UNICAST} : uint8_t{RTN_LOCAL}};
  NetlinkMessage message(RTM_NEWROUTE, kCreate, bytes_of(route));
  routing.request(message.put(RTA_OIF, bytes_of(kLoopbackIndex)).put(RTA_PREFSRC, own.bytes()), kAction);
}

Fd listener(int family, int type) {
  return listen_at(open_socket(family, type), Endpoint::loopback(family, kCapturePort));
}

Fd firewall_or_remedy() {
  try {
    return install_firewall();
  } catch (const Error& error) {
    throw Error(
        fmt::format("{}. The kernel needs nftables: as root, run `modprobe -a nf_tables nft_chain_nat "
                    "nft_redir nft_reject_inet nft_log nfnetlink_log`",
                    error.what()),
        error.code());
  }
}

}  // namespace

std::vector<Fd> set_up_capture() {
  // Optional: lets servers inside bind any port, and lets a ping reach the firewall, which logs it.
  set_parameter("ipv4/ip_unprivileged_port_start", "0");
  set_parameter("ipv4/ping_group_range", fmt::format("{0} {0}", ::getgid()));

  NetlinkSocket routing(NETLINK_ROUTE, kAction);
  raise_loopback(routing);
  route_everything(routing, kOwnAddress);

  std::vector<Fd> sockets;
  sockets.push_back(listener(AF_INET, SOCK_STREAM));
  sockets.push_back(listener(AF_INET, SOCK_DGRAM));
  sockets.push_back(firewall_or_remedy());
  sockets.push_back(NetlinkSocket(NETLINK_SOCK_DIAG, kAction).duplicate());
  sockets.push_back(NetlinkSocket(NETLINK_NETFILTER, kAction).duplicate());
  try {
    sockets.push_back(listener(AF_INET6, SOCK_STREAM));
  } catch (const Error& error) {
    if (error.code() != EAFNOSUPPORT && error.code() != EADDRNOTAVAIL) throw;
    return sockets;  // with no IPv6 there is none to capture
  }
  route_everything(routing, kOwnAddress6);
  return sockets;
}

}  // namespace escrow::netproxy
