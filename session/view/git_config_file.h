#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reads and writes git's configuration syntax. libgit2 cannot serve: it resolves includes for one repository
// instead of listing them, lacks `hasconfig:`, and takes longer to load than all of escrow's start.
namespace escrow::session {

struct GitEntry {
  std::string section;  // in lower case
  std::optional<std::string> subsection;
  std::string name;                  // in lower case
  std::optional<std::string> value;  // a name alone means true

  // From `section.subsection.name`. Nothing if that has no dot.
  static std::optional<GitEntry> from_key(std::string_view key, std::optional<std::string> setting);

  std::string key() const;
  std::string text() const;  // with its section's header
};

struct GitConfigFile {
  std::vector<GitEntry> entries;
  size_t bad_line = 0;  // where git would stop with an error, or 0
};

GitConfigFile parse_git_config_file(std::string_view text);

// $GIT_CONFIG_PARAMETERS, in which `git -c` passes its settings on.
std::vector<GitEntry> parse_git_parameters(std::string_view text);

}  // namespace escrow::session
