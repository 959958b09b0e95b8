#pragma once

#include <optional>
#include <string>

#include "base/path.h"

// Where the user is, and where escrow keeps things for them.
namespace escrow::session {

// Nothing if it is unset or empty.
std::optional<std::string> variable(const char* name);

AbsolutePath current_directory();

// As the user names it, so perhaps through a symlink.
AbsolutePath home_directory();

// The real path of the running program.
AbsolutePath own_binary();

// $XDG_STATE_HOME/escrow. It may not exist yet.
AbsolutePath state_directory();

// $XDG_CONFIG_HOME/escrow. It may not exist.
AbsolutePath config_directory();

// The user's own random key, made at first use, that keeps placeholders the same from run to run.
std::string placeholder_key();

}  // namespace escrow::session
