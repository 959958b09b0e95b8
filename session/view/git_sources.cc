#include "session/view/git_sources.h"

#include <pwd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>
#include <utility>

#include "base/file.h"
#include "base/text.h"
#include "rules/literal_pattern.h"
#include "session/places.h"
#include "session/view/workspace_secrets.h"
#include "session/workspace.h"

namespace escrow::session {
namespace {

constexpr size_t kMostConfigFiles = 256;
constexpr size_t kMostAlternates = 64;

constexpr auto kPathKeys = std::to_array<std::string_view>(
    {"blame.ignorerevsfile", "commit.template", "core.attributesfile", "core.excludesfile", "core.hookspath",
     "diff.orderfile", "init.templatedir", "mailmap.file"});

// Expands `~` and `~user` as git does. Nothing for a relative path.
std::optional<AbsolutePath> expanded_path(std::string_view path, const AbsolutePath& home) {
  if (path.starts_with('/')) return AbsolutePath(path);
  if (!path.starts_with('~')) return std::nullopt;
  const size_t slash = std::min(path.find('/'), path.size());
  const std::string rest = '.' + std::string(path.substr(slash));
  if (slash == 1) return home.resolve(rest);
  passwd entry = {};
  passwd* found = nullptr;
  std::array<char, 4096> buffer = {};
  ::getpwnam_r(std::string(path.substr(1, slash - 1)).c_str(), &entry, buffer.data(), buffer.size(), &found);
  return found == nullptr ? std::nullopt : std::optional(AbsolutePath().resolve(found->pw_dir).resolve(rest));
}

bool is_include(const GitEntry& entry) {
  return entry.name == "path" && entry.value && entry.section == (entry.subsection ? "includeif" : "include");
}

// Rewrites what in a `gitdir:` condition would mean something else inside: `./`, which is relative to the
// including file, and a symlink that the person's shell went through, since the command starts at a real
// path.
void anchor_condition(std::string& condition, const std::optional<AbsolutePath>& file,
                      const AbsolutePath& home) {
  if (!condition.starts_with("gitdir:") && !condition.starts_with("gitdir/i:")) return;
  const size_t start = condition.find(':') + 1;
  const std::string pattern = condition.substr(start);
  const auto replace_prefix = [&](size_t size, const AbsolutePath& directory) {
    condition.replace(start, size, directory.is_root() ? "" : rules::literal_pattern(directory));
  };
  if (pattern.starts_with("./") && file) return replace_prefix(1, nearly_real(*file).parent());
  const size_t fixed = pattern.rfind('/', pattern.find_first_of(rules::kWildcards));
  if (fixed == std::string::npos) return;
  const std::optional<AbsolutePath> named = expanded_path(pattern.substr(0, fixed), home);
  const std::string shell_directory = variable("PWD").value_or("");
  if (!named || !shell_directory.starts_with('/') || !named->contains(AbsolutePath(shell_directory))) return;
  if (const AbsolutePath real = nearly_real(*named); real != *named) replace_prefix(fixed, real);
}

// Makes the includes among `entries` independent of the file that holds them, and returns what they name.
std::vector<AbsolutePath> anchor_includes(std::vector<GitEntry>& entries,
                                          const std::optional<AbsolutePath>& file, const AbsolutePath& home) {
  std::vector<AbsolutePath> included;
  for (GitEntry& entry : entries) {
    if (!is_include(entry)) continue;
    if (entry.subsection) anchor_condition(*entry.subsection, file, home);
    std::optional<AbsolutePath> path = expanded_path(*entry.value, home);
    const bool is_relative = !entry.value->starts_with('~') && !entry.value->starts_with("%(prefix)/");
    if (!path && file && is_relative) path = nearly_real(file->parent()).resolve(*entry.value);
    if (!path) continue;
    entry.value = path->str();
    included.push_back(*path);
  }
  return included;
}

std::vector<GitEntry> entries_in_variables() {
  std::vector<GitEntry> entries;
  const uint64_t count = parse_number(variable("GIT_CONFIG_COUNT").value_or("")).value_or(0);
  for (uint64_t i = 0; i < count; ++i) {
    const std::optional<std::string> key = variable(("GIT_CONFIG_KEY_" + std::to_string(i)).c_str());
    if (!key) break;
    const std::string value = variable(("GIT_CONFIG_VALUE_" + std::to_string(i)).c_str()).value_or("");
    if (std::optional<GitEntry> entry = GitEntry::from_key(*key, value)) entries.push_back(std::move(*entry));
  }
  for (GitEntry& entry : parse_git_parameters(variable("GIT_CONFIG_PARAMETERS").value_or("")))
    entries.push_back(std::move(entry));
  return entries;
}

bool is_switched_on(const char* name) {
  const std::string value = lower(variable(name).value_or(""));
  return !value.empty() && value != "0" && value != "false" && value != "no" && value != "off";
}

// Those of `git clone --shared` and `--reference`. The list is a file of the workspace, so it is believed
// only about another repository's objects, and a commit that changes it is risky.
std::set<AbsolutePath> borrowed_object_directories(const AbsolutePath& workspace) {
  std::set<AbsolutePath> found;
  for (std::vector unread = {common_git_directory(workspace) / "objects"}; !unread.empty();) {
    const AbsolutePath objects = unread.back();
    unread.pop_back();
    const std::string list = small_text(objects / "info/alternates");
    for (const std::string_view line : split(list, '\n')) {
      if (line.empty() || line.starts_with('#') || found.size() == kMostAlternates) continue;
      const AbsolutePath named = objects.resolve(line);
      const std::optional<AbsolutePath> real = real_path(named);
      if (real && real->name() == "objects" && real_path(real->parent() / "HEAD") &&
          found.insert(named).second)
        unread.push_back(*real);
    }
  }
  return found;
}

}  // namespace

void GitSources::add(const AbsolutePath& file, const AbsolutePath& home) {
  for (std::vector unread = {file}; !unread.empty() && files.size() < kMostConfigFiles;) {
    const AbsolutePath path = unread.back();
    unread.pop_back();
    const auto [found, is_new] = files.try_emplace(path);
    if (!is_new) continue;
    found->second = parse_git_config_file(small_text(path));
    for (AbsolutePath& included : anchor_includes(found->second.entries, path, home))
      unread.push_back(std::move(included));
  }
}

GitSources GitSources::of_user(const AbsolutePath& home) {
  const auto named_by = [](const char* name) -> std::optional<AbsolutePath> {
    if (std::getenv(name) == nullptr) return std::nullopt;
    return current_directory().resolve(variable(name).value_or("/dev/null"));
  };
  GitSources sources;
  if (!is_switched_on("GIT_CONFIG_NOSYSTEM"))
    sources.system = named_by("GIT_CONFIG_SYSTEM").value_or(AbsolutePath("/etc/gitconfig"));
  sources.global = named_by("GIT_CONFIG_GLOBAL");
  if (!sources.global) {
    const std::string base = variable("XDG_CONFIG_HOME").value_or("");
    sources.xdg = home.resolve(base.empty() ? ".config" : base) / "git/config";
    sources.global = home / ".gitconfig";
  }
  for (const std::optional<AbsolutePath>& file : {sources.system, sources.xdg, sources.global}) {
    if (file) sources.add(*file, home);
  }
  sources.variables = entries_in_variables();
  for (const AbsolutePath& file : anchor_includes(sources.variables, std::nullopt, home))
    sources.add(file, home);
  return sources;
}

std::optional<AbsolutePath> included_by(const GitEntry& entry) {
  return is_include(entry) && entry.value->starts_with('/') ? std::optional(AbsolutePath(*entry.value))
                                                            : std::nullopt;
}

AbsolutePath common_git_directory(const AbsolutePath& workspace) {
  const std::optional<NamedGitDirectory> named = named_git_directory(workspace);
  return named && named->mutual ? named->common : workspace / ".git";
}

std::vector<rules::Setting> paths_for_git(const AbsolutePath& home, const AbsolutePath& workspace) {
  std::vector<rules::Setting> settings;
  const auto add_paths = [&](const std::vector<GitEntry>& entries) {
    for (const GitEntry& entry : entries) {
      if (!entry.value || std::ranges::count(kPathKeys, entry.key()) == 0) continue;
      if (const std::optional<AbsolutePath> path = expanded_path(*entry.value, home))
        settings.push_back({"files.read", path->str(), "git's " + entry.key(), true});
    }
  };
  const GitSources sources = GitSources::of_user(home);
  for (const auto& [path, file] : sources.files) {
    // A command may have written a file in the workspace, so it does not decide what is visible.
    if (!workspace.contains(path) || path == sources.global || path == sources.xdg) add_paths(file.entries);
  }
  add_paths(sources.variables);
  for (const AbsolutePath& objects : borrowed_object_directories(workspace))
    settings.push_back({"files.read", objects.str(), "git's alternate objects", true});
  return settings;
}

}  // namespace escrow::session
