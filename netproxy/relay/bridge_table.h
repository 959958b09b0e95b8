#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/mutex.h"
#include "netproxy/relay/port_bridge.h"
#include "rules/net_policy.h"

namespace escrow::netproxy {

// The bridges that a policy asks for. It listens and keeps the books; the proxy's loop serves. Thread-safe.
class BridgeTable {
 public:
  using Bridges = std::map<PortBridge::Spec, std::shared_ptr<PortBridge>>;

  explicit BridgeTable(PortBridge::Inside inside) : inside_(std::move(inside)) {}

  // Opens the bridges that `policy` adds and forgets those that it lacks, or throws and changes nothing. Unix
  // sockets need the sandbox's root, so they are left out unless `with_sockets`.
  void update(const rules::NetPolicy& policy, bool with_sockets);

  Bridges bridges() const;

 private:
  const PortBridge::Inside inside_;
  Mutex update_mutex_;  // not held by `bridges`, so the proxy's loop never waits for a slow update
  mutable Mutex mutex_;
  Bridges bridges_ GUARDED_BY(mutex_);
};

}  // namespace escrow::netproxy
