#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "audit/sink.h"
#include "rules/settings.h"
#include "session/session.h"

// What `escrow allow` adds to a session's flags, or takes back from them.
namespace escrow::session {

struct GrantChange {
  std::vector<rules::Setting> settings;  // grants; or, to revoke, files.hide and files.scratch too
  bool revoke = false;
};

// net.allow, net.publish, net.forward and files.read.
bool is_grant(std::string_view key);

// `flags` after the change. Throws `UsageError` for a bad value, or for revoking what is not among them.
std::vector<rules::Setting> with_grants(std::vector<rules::Setting> flags, const GrantChange& change);

// Logs the change and stores it in the session's flags, with the view that results if there is one.
void store_grants(const Session& session, const Lock& lock, const GrantChange& change, audit::Sink& log,
                  const rules::FileRules* view = nullptr);

}  // namespace escrow::session
