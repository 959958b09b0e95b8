#include "session/policy/starter.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace escrow::session {
namespace {

constexpr int kDepth = 2;

constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"@crates", "Cargo.lock Cargo.toml"},
    {"@go", "go.sum go.mod"},
    {"@maven", "gradle.lockfile pom.xml build.gradle build.gradle.kts"},
    {"@npm",
     "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb package.json"},
    {"@pypi",
     "uv.lock poetry.lock Pipfile.lock pdm.lock pylock.toml requirements.txt pyproject.toml setup.py"},
});

bool is_own_directory(const AbsolutePath& path) {
  struct stat status = {};
  const std::string_view name = path.name();
  return !name.starts_with('.') && name != "node_modules" && name != "vendor" && name != "third_party" &&
         ::lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && ::access(path.c_str(), R_OK) == 0;
}

// Group -> the first file that calls for it.
void find_groups(const AbsolutePath& directory, int depth,
                 std::map<std::string_view, std::string_view>& groups) {
  const std::vector<std::string> names = list_directory(directory);
  for (const auto& [group, signs] : kSigns) {
    for (const std::string_view sign : split(signs, ' ')) {
      if (std::ranges::binary_search(names, sign)) groups.try_emplace(group, sign);
    }
  }
  for (const std::string& name : names) {
    if (depth < kDepth && is_own_directory(directory / name))
      find_groups(directory / name, depth + 1, groups);
  }
}

}  // namespace

std::string starter_policy(const AbsolutePath& workspace) {
  std::map<std::string_view, std::string_view> groups;
  find_groups(workspace, 0, groups);
  std::string allowed;
  for (const auto& [group, sign] : groups) allowed += fmt::format("  \"{}\",  # for {}\n", group, sign);
  return fmt::format(
      R"(# What a command may do under `escrow run` in this project. After each edit, run `escrow trust`.
# `escrow rules` lists all that is in force, and `escrow rules check URL-or-PATH` tries it out.

[net]
allow = [
{}  # "GET api.github.com/repos/acme/**",
]

[files]
# read = ["~/datasets"]
# hide = ["secrets/", "*.pem"]

[env]
# pass = ["DATABASE_NAME"]

[limits]
# time = "30m"
# memory = "4G"

# The command gets a placeholder, and only these hosts get the value.
# [secrets.GITHUB_TOKEN]
# hosts = ["api.github.com"]
# command = "gh auth token"
)",
      allowed);
}

}  // namespace escrow::session
