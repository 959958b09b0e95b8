#pragma once

#include <string>
#include <vector>

#include "session/session.h"

namespace escrow::review {

struct LearnedSetting {
  std::string key;  // as in a policy file: "net.allow"
  std::string value;
  std::string note;
  bool is_suggestion = false;  // it was denied: the person decides
};

// A policy under which the session's job runs again: its flags and `--policy` files, with what it used of the
// network in place of what it was allowed. What its profiles allow is left to them.
std::vector<LearnedSetting> learn_policy(const session::Session& session);

// As a policy file, with suggestions commented out.
std::string as_toml(const std::vector<LearnedSetting>& settings);

}  // namespace escrow::review
