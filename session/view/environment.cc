#include "session/view/environment.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <unistd.h>
#include <algorithm>

#include "base/text.h"

namespace escrow::session {
namespace {

constexpr size_t kMostDropped = 500;

// No program fails for want of these, or passing them would not help.
constexpr const char* kAmbientVariables[] = {"_",
                                             "_*",
                                             "BASH_*",
                                             "COLORFGBG",
                                             "COLUMNS",
                                             "DBUS_*",
                                             "DESKTOP_*",
                                             "DISPLAY",
                                             "ESCROW_*",
                                             "GDK_*",
                                             "GDM*",
                                             "GNOME_*",
                                             "GPG_TTY",
                                             "GTK*",
                                             "HIST*",
                                             "HOSTNAME",
                                             "INVOCATION_ID",
                                             "JOURNAL_STREAM",
                                             "KDE_*",
                                             "KITTY_*",
                                             "KONSOLE_*",
                                             "LESS*",
                                             "LINES",
                                             "LS_COLORS",
                                             "MAIL",
                                             "MOTD_SHOWN",
                                             "OLDPWD",
                                             "PROMPT_COMMAND",
                                             "PS[0-4]",
                                             "PWD",
                                             "QT_*",
                                             "SESSION_MANAGER",
                                             "SHLVL",
                                             "SSH_CLIENT",
                                             "SSH_CONNECTION",
                                             "SSH_TTY",
                                             "SUDO_*",
                                             "SYSTEMD_*",
                                             "TMPDIR",
                                             "TMUX*",
                                             "VSCODE_*",
                                             "VTE_VERSION",
                                             "WAYLAND_DISPLAY",
                                             "WINDOWID",
                                             "WSL*",
                                             "XAUTHORITY",
                                             "XDG_*",
                                             "XMODIFIERS",
                                             "*_proxy",
                                             "*_PROXY"};

uint64_t git_setting_count(const Environment& environment) {
  const auto count = environment.find("GIT_CONFIG_COUNT");
  return count == environment.end() ? 0 : parse_number(count->second).value_or(0);
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

Environment passed_variables(std::span<const rules::Setting> settings, const Environment& outside) {
  Environment inside;
  for (const rules::Setting& setting : settings) {
    if (const size_t equals = setting.value.find('='); equals != std::string::npos) {
      inside[setting.value.substr(0, equals)] = setting.value.substr(equals + 1);
      continue;
    }
    for (const auto& [name, value] : outside) {
      if (::fnmatch(setting.value.c_str(), name.c_str(), 0) == 0) inside[name] = value;
    }
  }
  return inside;
}

std::vector<std::string> dropped_variables(const Environment& outside, const Environment& inside) {
  std::vector<std::string> names;
  for (const auto& [name, value] : outside) {
    const auto matches = [&text = name](const char* pattern) {
      return ::fnmatch(pattern, text.c_str(), 0) == 0;
    };
    if (!inside.contains(name) && names.size() < kMostDropped &&
        std::ranges::none_of(kAmbientVariables, matches))
      names.push_back(name);
  }
  return names;
}

void merge_environment(Environment& environment, const Environment& more) {
  const uint64_t before = git_setting_count(environment);
  for (const auto& [name, value] : more) {
    const size_t digits = name.rfind('_') + 1;
    const std::optional<uint64_t> index = parse_number(std::string_view(name).substr(digits));
    if (name == "GIT_CONFIG_COUNT") {
      environment[name] = std::to_string(before + git_setting_count(more));
    } else if (name.starts_with("GIT_CONFIG_") && index) {
      environment[name.substr(0, digits) + std::to_string(before + *index)] = value;
    } else {
      environment[name] = value;
    }
  }
}

std::vector<std::string> as_assignments(const Environment& environment) {
  std::vector<std::string> assignments;
  assignments.reserve(environment.size());
  for (const auto& [name, value] : environment) assignments.push_back(fmt::format("{}={}", name, value));
  return assignments;
}

}  // namespace escrow::session
