#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rules/ignore_pattern.h"

namespace escrow::rules {

// Lines of gitignore syntax, of which the last that matches decides.
struct PatternList {
  // `name` is a file's relative path, in lower case.
  bool matches(std::string_view name) const;

  std::vector<IgnorePattern> patterns;
};

// rules/risks.toml, whose comments describe each member.
struct RiskList {
  struct PathRule {
    PatternList names;
    std::string reason;   // for a file that is written; may be empty
    std::string deleted;  // for one that goes; may be empty
    bool in_packages = false;
    bool in_old_directory = false;  // only where the host has the directory already
  };
  using Ranges = std::vector<std::pair<char32_t, char32_t>>;

  // The first character of `text` that cannot be seen, as its offset and code point. `npos` if there is none.
  std::pair<size_t, char32_t> find_invisible(std::string_view text) const;

  uint64_t most_deletions = 0;
  PatternList packages;
  PatternList code;
  PatternList source;
  PatternList interpreters;
  Ranges invisible;
  Ranges invisible_after_ascii;
  std::vector<std::string> install_scripts;
  PatternList git_config_files;
  std::vector<std::string> git_keys_that_run;
  std::vector<std::string> git_keys_that_redirect;
  std::vector<std::string> git_keys_that_repoint;
  std::vector<std::string> git_keys_that_are_harmless;
  std::vector<PathRule> paths;
};

// The list that is built into the binary, parsed at the first call.
const RiskList& risk_list();
std::string_view risk_list_text();

}  // namespace escrow::rules
