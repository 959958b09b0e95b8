#include "netproxy/relay/bridge_table.h"

#include "base/error.h"

namespace escrow::netproxy {

void BridgeTable::update(const rules::NetPolicy& policy, bool with_sockets) {
  using Direction = PortBridge::Direction;
  std::vector<PortBridge::Spec> wanted;
  for (const uint16_t port : policy.forwarded()) wanted.push_back({Direction::forward, port, port});
  for (const rules::PublishedPort& port : policy.published()) {
    for (const uint16_t end : {port.inside, port.host}) {
      if (const rules::Origin* gateway = policy.local_gateway(end))
        fail_usage("--publish {}: that is the port of the gateway {}", end, gateway->as_rule());
    }
    wanted.push_back({Direction::publish, port.inside, port.host});
  }
  for (const AbsolutePath& path : policy.forwarded_sockets()) {
    if (with_sockets) wanted.push_back({.direction = Direction::forward, .socket_path = path.str()});
  }

  const MutexLock updating(update_mutex_);
  const Bridges before = bridges();
  Bridges after;
  for (const PortBridge::Spec& spec : wanted) {
    const auto open = before.find(spec);
    after[spec] = open != before.end() ? open->second : std::make_shared<PortBridge>(spec, inside_);
  }
  const MutexLock lock(mutex_);
  bridges_ = std::move(after);
}

BridgeTable::Bridges BridgeTable::bridges() const {
  const MutexLock lock(mutex_);
  return bridges_;
}

}  // namespace escrow::netproxy
