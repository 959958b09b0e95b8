#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"
#include "rules/policy.h"
#include "session/view/environment.h"
#include "session/view/settings_tree.h"

// Reads the settings of the tools that a policy describes (rules/tools/), as they are on this machine.
namespace escrow::session {

// One file, or one variable.
struct ToolSettings {
  enum class Kind {
    own,       // a file of the user's or the system's
    login,     // the same, but hidden, since it holds nothing except credentials
    variable,  // its tree has one entry, whose key is the variable's name
    project,   // in the workspace or staged. A stranger or a command may have written it
  };

  Kind kind = Kind::own;
  rules::Setting listed;  // the setting of the tool's file that led to it
  AbsolutePath path;      // as the tool names it
  std::string text;
  SettingsTree tree;
};

// The name of the tool whose file holds `setting`.
std::string tool_of(const rules::Setting& setting);

// Every file that exists and every variable that is set. A folder of settings gives the files directly in it,
// after an item of its own with no text.
std::vector<ToolSettings> read_tool_settings(const rules::Policy& policy, const AbsolutePath& workspace,
                                             const Environment& outside);

// The absolute paths that the user's own settings give under the keys in the policy's list `keys`, such as
// "tool.cache_keys". Each becomes a built-in setting with that key. Java's -DKEY=VALUE counts as a key too.
std::vector<rules::Setting> paths_in_settings(const rules::Policy& policy, std::string_view keys,
                                              const std::vector<ToolSettings>& settings,
                                              const AbsolutePath& home);

}  // namespace escrow::session
