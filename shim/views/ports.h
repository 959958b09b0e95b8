#pragma once

#include <string>
#include <vector>

#include "base/json_writer.h"
#include "supervisor/session_client.h"

namespace escrow::views {

// "port 3000 is at http://localhost:41873"
std::string published_text(const rules::PublishedPort& port);

// Each has `port`; and `host_port` and `url` if it is published, or else `fix`, the command that publishes
// it.
std::vector<JsonObject> listening_json(const session::Session& session, const supervisor::LiveStatus& status);

// Each has `port` and `host_port`.
std::vector<JsonObject> published_json(const supervisor::LiveStatus& status);

// A line for each port that listens or is published.
std::vector<std::string> port_lines(const session::Session& session, const supervisor::LiveStatus& status);

}  // namespace escrow::views
