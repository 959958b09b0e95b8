#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rules/net_rule.h"
#include "rules/settings.h"
#include "session/policy/agent_settings.h"

// A profile's [cases.NAME] tables: what follows from the way in which the user has set the agent up. A case
// can allow a server and bind keys to it, add any other settings, warn, or refuse the run. docs/profiles.md
// lists the keys.
namespace escrow::session {

// A server that the agent is set up to use, and that only the user can allow.
struct WantedServer {
  rules::Url url;
  std::string where;  // the setting that names it
  std::string flag;   // that would allow it
};

struct CaseFindings {
  // Whether `host` is one of the `wanted`, which have a warning of their own.
  bool wants(const rules::HostPattern& host) const;

  std::optional<std::string> refusal;  // why the agent cannot work as it is set up
  std::vector<std::string> warnings;
  std::vector<WantedServer> wanted;
  std::set<AbsolutePath> settings_files;  // that the cases looked into
};

// Replaces the cases in `layers` by the settings of those that apply. These go after the other settings of
// the case's profile, so later layers still override them. Throws `UsageError` for a malformed case.
CaseFindings apply_cases(std::vector<rules::Setting>& layers, AgentSettings& agent);

}  // namespace escrow::session
