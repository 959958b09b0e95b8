#include "session/view/git_settings.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "base/file.h"
#include "base/handle.h"
#include "base/text.h"
#include "fs/git/library.h"
#include "rules/settings.h"
#include "secrets/masker.h"
#include "session/places.h"
#include "session/view/git_filter.h"
#include "session/view/workspace_secrets.h"

namespace escrow::session {
namespace {

using Config = Handle<git_config, git_config_free>;

// Shell patterns for keys as libgit2 gives them: in lower case, but for a subsection.
constexpr auto kHarmlessKeys = std::to_array<const char*>(
    {"user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email",
     "init.defaultbranch", "core.quotepath", "core.whitespace", "diff.algorithm", "diff.renames",
     "merge.conflictstyle", "merge.ff", "pull.ff", "pull.rebase", "push.autosetupremote", "push.default",
     "rebase.autosquash", "rebase.autostash"});

// Without these, git would store or check out other bytes than it does on the host.
constexpr auto kStorageKeys = std::to_array<const char*>(
    {"core.autocrlf", "core.checkroundtripencoding", "core.eol", "core.filemode", "core.ignorecase",
     "core.safecrlf", "core.symlinks", "i18n.commitencoding", "lfs.extension.*.priority", "lfs.storage",
     "merge.*.name", "merge.*.recursive", "merge.default", "merge.renormalize"});
constexpr auto kCommandKeys =
    std::to_array<const char*>({"filter.*.clean", "filter.*.process", "filter.*.smudge",
                                "lfs.extension.*.clean", "lfs.extension.*.smudge", "merge.*.driver"});

// A file of the user's that a setting names, and that the command gets a copy of.
struct ListFile {
  const char* key;
  std::string_view usual_name;  // beneath $XDG_CONFIG_HOME
  std::string_view copy;
};
constexpr auto kListFiles =
    std::to_array<ListFile>({{"core.excludesfile", "git/ignore", "/etc/escrow/git-ignore"},
                             {"core.attributesfile", "git/attributes", "/etc/escrow/git-attributes"}});

// A place where nothing can be written.
constexpr std::string_view kNoLfsStorage = "/etc/escrow/add-your-lfs.storage-with--stage";

bool is_among(std::span<const char* const> patterns, const std::string& key) {
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return ::fnmatch(pattern, key.c_str(), 0) == 0; });
}

// Through the repository if there is one, since `includeIf` depends on it.
Config open_config(const AbsolutePath& workspace) {
  git_config* config = nullptr;
  git_repository* opened = nullptr;
  git_repository_open_ext(&opened, workspace.c_str(), GIT_REPOSITORY_OPEN_NO_SEARCH, nullptr);
  const Handle<git_repository, git_repository_free> repository(opened);
  if (!repository || git_repository_config(&config, repository.get()) != 0) git_config_open_default(&config);
  for (const auto& [name, level] : {std::pair("GIT_CONFIG_SYSTEM", GIT_CONFIG_LEVEL_SYSTEM),
                                    std::pair("GIT_CONFIG_GLOBAL", GIT_CONFIG_LEVEL_GLOBAL)}) {
    if (const std::optional<std::string> file = variable(name); file && config != nullptr)
      git_config_add_file_ondisk(config, file->c_str(), level, repository.get(), 1);
  }
  return Config(config);
}

struct Settings {
  // Not those of the repository's own file, which is visible as it is, and is not trusted to name a file of
  // the host's.
  std::map<std::string, std::string> users;
  std::set<std::string> filters;  // "filter.NAME", from any file
};

Settings read_settings(const AbsolutePath& workspace) {
  Settings settings;
  // The entries come in rising order of priority.
  const auto add = [](const git_config_entry* entry, void* found) {
    auto& [users, filters] = *static_cast<Settings*>(found);
    const std::string key = entry->name;
    if (entry->level < GIT_CONFIG_LEVEL_LOCAL) users[key] = entry->value ? entry->value : "true";
    if (key.starts_with("filter.") && is_among(kCommandKeys, key))
      filters.insert(key.substr(0, key.rfind('.')));
    return 0;
  };
  if (const Config config = open_config(workspace)) git_config_foreach(config.get(), add, &settings);
  return settings;
}

std::string quoted_value(std::string_view value) {
  std::string out = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  return out + '"';
}

std::string setting(std::string_view key, std::string_view value) {
  const size_t first = key.find('.');
  const size_t last = key.rfind('.');
  const std::string subsection =
      first == last ? "" : ' ' + quoted_value(key.substr(first + 1, last - first - 1));
  return fmt::format("[{}{}]\n\t{} = {}\n", key.substr(0, first), subsection, key.substr(last + 1),
                     quoted_value(value));
}

// With a placeholder for its key, a program might succeed and write something else.
std::string without_credentials(const std::string& key, const std::string& command) {
  if (secrets::Masker(placeholder_key()).mask(command).spans.empty()) return command;
  return fmt::format("echo {} >&2; false",
                     shell_word("escrow: " + key + " holds a credential, and is not passed in"));
}

// Nothing if it is where git inside looks anyway.
std::optional<AbsolutePath> source_of(const ListFile& file, const Settings& settings,
                                      const rules::PathContext& paths) {
  if (const auto named = settings.users.find(file.key); named != settings.users.end())
    return paths.resolve(named->second);
  const std::string base = variable("XDG_CONFIG_HOME").value_or("");
  return base.empty() ? std::nullopt : std::optional(paths.resolve(base) / file.usual_name);
}

std::string config_text(const rules::FileRules& view, const rules::PathContext& paths) {
  const Settings settings = read_settings(paths.directory);
  std::map<std::string, std::string> passed;
  for (const auto& [key, value] : settings.users) {
    if (is_among(kHarmlessKeys, key) || is_among(kStorageKeys, key)) passed[key] = value;
    if (is_among(kCommandKeys, key)) passed[key] = without_credentials(key, value);
  }
  // Git goes on without a filter that fails, unless it is required. One that is must work both ways.
  for (const std::string& filter : settings.filters) {
    passed[filter + ".required"] = "true";
    for (const char* direction : {".clean", ".smudge"}) passed.try_emplace(filter + direction, "cat");
  }
  // Objects written to a folder that is not staged would never reach the host, though their pointers do.
  if (const auto storage = passed.find("lfs.storage");
      storage != passed.end() && storage->second.starts_with('/') &&
      view.classify(nearly_real(AbsolutePath(storage->second)), true).kind != rules::FileClass::stage) {
    storage->second = kNoLfsStorage;
  }
  for (const ListFile& file : kListFiles) {
    if (source_of(file, settings, paths)) passed[file.key] = file.copy;
  }
  std::string text = git_filter_config();
  for (const auto& [key, value] : passed) text += setting(key, value);
  return text;
}

std::string copy_of(const ListFile& file, const rules::PathContext& paths) {
  const std::optional<AbsolutePath> source = source_of(file, read_settings(paths.directory), paths);
  return source ? small_text(*source) : "";
}

}  // namespace

std::vector<GeneratedFile> git_settings_files(const rules::FileRules& view, const AbsolutePath& home,
                                              const AbsolutePath& workspace) {
  const rules::PathContext paths = {home, workspace};
  std::vector<GeneratedFile> files = {
      {home / ".gitconfig", [view, paths] { return config_text(view, paths); }}};
  for (const ListFile& file : kListFiles)
    files.push_back({AbsolutePath(file.copy), [&file, paths] { return copy_of(file, paths); }});
  return files;
}

Environment git_variables() {
  return {{"GIT_CONFIG_COUNT", "2"},
          {"GIT_CONFIG_KEY_0", "commit.gpgSign"},
          {"GIT_CONFIG_VALUE_0", "false"},
          {"GIT_CONFIG_KEY_1", "tag.gpgSign"},
          {"GIT_CONFIG_VALUE_1", "false"}};
}

}  // namespace escrow::session
