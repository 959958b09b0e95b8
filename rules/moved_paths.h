#pragma once

#include <map>
#include <string>
#include <vector>

#include "rules/settings.h"

// Variables that move a program's files, such as XDG_CACHE_HOME and CARGO_HOME. A profile names the usual
// paths, and says in [files.moved] which variable moves which of them:
//
//   "~/.cargo" = "$CARGO_HOME"
//   "~/.claude.json" = "$CLAUDE_CONFIG_DIR/.claude.json"
namespace escrow::rules {

inline constexpr std::string_view kMovedKey = "files.moved.";

// Applies the moves whose variables are set, in `outside` or by a setting `env.pass = "NAME=VALUE"`.
//
// - A profile's path in a list (read, scratch, hide, mask...) then holds at both places, since not every
//   program heeds the variable.
// - A path that stands alone (a login's file, a generated file, a kept path) goes to the new place. The most
//   specific move decides, and among equals the first.
// - The variable is passed in, and the move's own setting gets the new place as its value.
//
// The other moves are dropped. Throws `UsageError` for a malformed one.
std::vector<Setting> follow_moves(std::vector<Setting> settings, std::map<std::string, std::string> outside,
                                  const PathContext& paths);

}  // namespace escrow::rules
