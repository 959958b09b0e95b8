#pragma once

#include <memory>
#include <vector>

#include "audit/event.h"
#include "netproxy/proxy.h"
#include "shim/gates/gatehouse.h"
#include "shim/run/plan.h"
#include "shim/sandbox/sandbox.h"

namespace escrow::run {

// Says now what the command would only find out after minutes of retrying: that it has no key, or that its
// key's host is not allowed.
void warn_of_useless_credentials(const Plan& plan);

// Starts the proxy, and adds what the command needs for it to the plan's files and environment.
std::unique_ptr<netproxy::Proxy> start_proxy(Plan& plan, audit::Sink& log, sandbox::Sandbox& sandbox,
                                             std::vector<Fd> capture, gates::Gatehouse& gatehouse,
                                             FailureMonitor& monitor);

// If the policy asks for it. Call it once the sandbox's root is built.
void offer_ssh_agent(const Plan& plan, netproxy::Proxy& proxy, sandbox::Sandbox& sandbox);

}  // namespace escrow::run
