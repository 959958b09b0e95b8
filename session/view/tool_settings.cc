#include "session/view/tool_settings.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "session/view/workspace_secrets.h"

namespace escrow::session {
namespace {

using Kind = ToolSettings::Kind;

// A larger file of a project's is only masked. It must not be able to hold up the start.
constexpr size_t kLargestProjectFile = 16 << 10;

// npm_config_https_proxy and its like name a proxy that cannot be reached from inside; escrow uses it itself.
bool names_web_proxy(const std::string& name) {
  return lower(name).ends_with("_proxy");
}

class SettingsReader {
 public:
  SettingsReader(const rules::Policy& policy, const AbsolutePath& workspace) : workspace_(workspace) {
    staged_.push_back(workspace);
    for (const rules::Setting& setting : policy.stage)
      staged_.push_back(nearly_real(AbsolutePath(setting.value)));
  }

  void add_path(const rules::Setting& setting, const AbsolutePath& path, Kind kind,
                bool with_children = true) {
    struct stat status = {};
    if (::stat(path.c_str(), &status) < 0 || !seen_.insert(path.str()).second) return;
    const bool is_directory = S_ISDIR(status.st_mode);
    if (!S_ISREG(status.st_mode) && !(is_directory && with_children)) return;
    const AbsolutePath real = nearly_real(path);
    const AbsolutePath folder = nearly_real(path.parent());
    const auto stages = [&](const AbsolutePath& root) {
      return root.contains(real) || root.contains(folder);
    };
    if (std::ranges::any_of(staged_, stages)) {
      if (kind == Kind::login) return;
      kind = Kind::project;
    }
    ToolSettings& file = add(setting, kind);
    file.path = path;
    file.text = small_text(path);
    if (kind != Kind::project || file.text.size() <= kLargestProjectFile)
      file.tree = parse_settings(path.name(), file.text);
    if (!is_directory || ::access(path.c_str(), R_OK) != 0) return;
    for (const std::string& name : list_directory(path)) add_path(setting, path / name, kind, false);
  }

  // Tools look for these in the project and in every folder above it.
  void add_project_file(const rules::Setting& setting) {
    for (AbsolutePath folder = workspace_; !folder.is_root(); folder = folder.parent()) {
      const AbsolutePath path = folder.resolve(setting.value);
      if (::access(path.c_str(), F_OK) != 0) continue;
      const bool is_foreign = may_hold_foreign_files(folder);
      if (is_foreign && real_path(path) != path) continue;
      add_path(setting, path, is_foreign ? Kind::project : Kind::own, false);
    }
  }

  void add_variables(const rules::Setting& setting, const Environment& outside) {
    const std::string& pattern = setting.value;
    const std::string prefix = pattern.substr(0, pattern.find('*'));
    for (auto each = outside.lower_bound(prefix); each != outside.end() && each->first.starts_with(prefix);
         ++each) {
      const auto& [name, value] = *each;
      if (::fnmatch(pattern.c_str(), name.c_str(), 0) != 0 || names_web_proxy(name)) continue;
      if (!seen_.insert(name).second) continue;
      ToolSettings& variable = add(setting, Kind::variable);
      variable.text = value;
      variable.tree.entries.push_back({0, name, value, 0});
    }
  }

  std::vector<ToolSettings> take() { return std::move(settings_); }

 private:
  // A folder of a repository may hold a stranger's files, and so may one that everyone can write to.
  static bool may_hold_foreign_files(AbsolutePath folder) {
    struct stat status = {};
    if (::stat(folder.c_str(), &status) < 0 || (status.st_mode & S_IWOTH) != 0) return true;
    for (; !folder.is_root(); folder = folder.parent()) {
      if (::access((folder / ".git").c_str(), F_OK) == 0) return true;
    }
    return false;
  }

  ToolSettings& add(const rules::Setting& setting, Kind kind) {
    ToolSettings& added = settings_.emplace_back();
    added.kind = kind;
    added.listed = setting;
    return added;
  }

  const AbsolutePath& workspace_;
  std::vector<AbsolutePath> staged_;
  std::set<std::string> seen_;
  std::vector<ToolSettings> settings_;
};

// What `entry` gives for `key`: its value, or that of a -DKEY=VALUE in it.
std::string_view value_for(const SettingsTree::Entry& entry, std::string_view key) {
  if (entry.key == key) return entry.value;
  const size_t option = entry.value.find("-D" + std::string(key) + '=');
  if (option == std::string::npos) return {};
  const std::string_view rest = std::string_view(entry.value).substr(option + key.size() + 3);
  return rest.substr(0, rest.find_first_of(" \t\"'"));
}

}  // namespace

std::string tool_of(const rules::Setting& setting) {
  // "tool npm, line 3", or the user's ".../npm.toml, line 3", which adds to it.
  const std::string file = setting.source.substr(0, setting.source.rfind(", line "));
  const size_t start = file.find_last_of(" /") + 1;
  return lower(file.substr(start, file.find('.', start) - start));
}

std::vector<ToolSettings> read_tool_settings(const rules::Policy& policy, const AbsolutePath& workspace,
                                             const Environment& outside) {
  SettingsReader reader(policy, workspace);
  for (const rules::Setting& setting : policy.tools) {
    if (setting.key == "tool.settings") reader.add_path(setting, AbsolutePath(setting.value), Kind::own);
    if (setting.key == "tool.logins")
      reader.add_path(setting, AbsolutePath(setting.value), Kind::login, false);
  }
  for (const rules::Setting& setting : policy.tools) {
    if (setting.key == "tool.project_settings") reader.add_project_file(setting);
    // A key in capitals is a variable too.
    const bool is_variable = setting.key.ends_with("_keys") &&
                             std::ranges::none_of(setting.value, [](char c) { return c >= 'a'; });
    if (setting.key == "tool.variables" || is_variable) reader.add_variables(setting, outside);
  }
  return reader.take();
}

std::vector<rules::Setting> paths_in_settings(const rules::Policy& policy, std::string_view keys,
                                              const std::vector<ToolSettings>& settings,
                                              const AbsolutePath& home) {
  std::vector<rules::Setting> paths;
  const auto add = [&](const rules::Setting& listed, std::string_view text) {
    for (const std::string_view start : {"~/", "${HOME}/", "$HOME/", "${user.home}/"}) {
      if (!text.starts_with(start)) continue;
      paths.push_back({listed.key, home.resolve(text.substr(start.size())).str(), listed.source, true});
    }
    if (text.starts_with('/')) paths.push_back({listed.key, AbsolutePath(text).str(), listed.source, true});
  };
  for (const rules::Setting& listed : policy.tools) {
    if (listed.key != keys) continue;
    const std::string_view key = listed.value;
    for (const ToolSettings& each : settings) {
      if (each.kind != Kind::own && each.kind != Kind::variable) continue;
      for (const SettingsTree::Entry& entry : each.tree.entries) {
        const std::string_view value = value_for(entry, key);
        if (value.empty()) continue;
        for (const std::string_view item : split(value, key.ends_with("PATH") ? ':' : '\0'))
          add(listed, item);
      }
    }
  }
  return paths;
}

}  // namespace escrow::session
