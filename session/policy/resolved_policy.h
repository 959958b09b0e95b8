#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rules/policy.h"
#include "session/policy/cases.h"
#include "session/session.h"
#include "session/view/view.h"

namespace escrow::session {

// What the user asked for.
struct Request {
  std::vector<std::string> command;
  std::vector<rules::Setting> settings;
  std::optional<std::string> workspace;
  std::optional<std::string> session;
  bool resume_latest = false;
  bool verbose = false;
};

// What a run would be allowed. Working it out runs no command and changes nothing.
struct ResolvedPolicy {
  std::optional<Session> session;  // nothing for a fresh name
  Metadata metadata;
  std::vector<rules::Setting> layers;
  rules::Policy policy;
  AbsolutePath directory;                     // where the command starts
  Surroundings surroundings;                  // from which the view was built
  bool logged_in = false;                     // the user has one of the policy's logins
  std::optional<rules::FileRules> sensitive;  // what these rules mask
  CaseFindings findings;                      // about the agent's set-up
};

// The session that `request` names or resumes; nothing for a fresh name.
std::optional<Session> chosen_session(const Request& request, const AbsolutePath& workspace);

// Throws `UsageError` for a bad request or policy.
ResolvedPolicy resolve_policy(const Request& request);

}  // namespace escrow::session
