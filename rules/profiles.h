#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rules/settings.h"

namespace escrow::rules {

// A file of rules/profiles/, built into the binary. "default" applies to every run.
struct Profile {
  std::string_view name;
  std::string_view text;
};

std::span<const Profile> built_in_profiles();

// The files of rules/tools/. All apply to every run.
std::span<const Profile> built_in_tools();

// Whether a setting, or a root of the view, with this source comes from the defaults or a built-in tool.
bool is_default_source(std::string_view source);

// The defaults, the tools, the profile named like the file `command`, the profiles that `chosen` asks for,
// and then `chosen` itself. The user's profiles are NAME.toml in `own.directory`, and add to a built-in one
// of the same name. The user's tools are in the folder `tools` beside it. Throws `UsageError` for an unknown
// or bad profile.
std::vector<Setting> with_profiles(std::span<const Setting> chosen, std::string_view command,
                                   const PathContext& own);

}  // namespace escrow::rules
