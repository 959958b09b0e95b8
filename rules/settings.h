#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/path.h"

// Flags and policy files say the same things. Both become a list of settings, from which a `Policy` is made.
namespace escrow::rules {

// One value of one key.
struct Setting {
  std::string key;        // as in a policy file: "net.allow", "secrets.NAME.hosts"
  std::string value;      // a path is absolute by now
  std::string source;     // for messages: "--allow", "profile claude, line 3"
  bool built_in = false;  // it suits most machines, so a path that is missing here is no error

  friend bool operator==(const Setting&, const Setting&) = default;
};

struct SettingKind {
  enum class Form {
    text,
    verbatim,  // spaces around it count, in a file too
    path,      // made absolute
    policy,    // a path, which only a flag can give
    pattern,   // gitignore syntax; made absolute only if it starts with "~" or ".."
  };

  std::string_view key;    // "*" stands for a name of the user's choice
  std::string_view flag;   // empty if only a file can say it
  std::string_view value;  // its name in the help; empty for a switch, whose value is "true"
  std::string_view help;
  Form form = Form::text;
  bool single = false;  // a later value replaces an earlier one
};

std::span<const SettingKind> setting_kinds();

// These two throw `UsageError`, with the nearest valid word, for what no policy can hold.
const SettingKind& kind_of(const std::string& key);
void check_table(const std::string& key);

// For "cases.NAME.KEY", that KEY: one of the case's own, or with a dot, a setting that the case adds.
inline std::optional<std::string_view> key_in_case(std::string_view key) {
  constexpr std::string_view kCases = "cases.";
  const size_t dot = key.starts_with(kCases) ? key.find('.', kCases.size()) : std::string_view::npos;
  return dot == std::string_view::npos ? std::nullopt : std::optional(key.substr(dot + 1));
}

// The key of `name` in the table `table`: in lower case, unless the name is the user's choice.
std::string key_in(const std::string& table, std::string_view name);

// What paths in settings are relative to.
struct PathContext {
  AbsolutePath home;
  AbsolutePath directory;

  AbsolutePath resolve(std::string_view path) const;
};

// Throws `UsageError` for an unknown key or an empty path.
Setting make_setting(std::string_view key, std::string_view value, std::string_view source,
                     const PathContext& paths);

}  // namespace escrow::rules
