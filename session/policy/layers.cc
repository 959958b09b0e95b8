#include "session/policy/layers.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "rules/moved_paths.h"
#include "rules/policy.h"
#include "rules/policy_file.h"
#include "rules/profiles.h"
#include "session/places.h"
#include "session/policy/trust.h"
#include "session/view/environment.h"

namespace escrow::session {
namespace {

rules::PathContext own_profiles() {
  return {home_directory(), config_directory() / "profiles"};
}

void require_trust(const AbsolutePath& workspace, std::string_view text) {
  const Trust trust = trust_in(workspace, text);
  if (trust == Trust::given) return;
  fail_usage("{} {}. It can widen what the command reaches, so read it, then run `escrow trust`",
             project_file(workspace).str(),
             trust == Trust::never_given ? "is not trusted yet" : "has changed since you trusted it");
}

}  // namespace

AbsolutePath project_file(const AbsolutePath& workspace) {
  return workspace / "escrow.toml";
}

std::optional<std::string> read_project_file(const AbsolutePath& workspace) {
  const AbsolutePath path = project_file(workspace);
  struct stat status = {};
  if (::lstat(path.c_str(), &status) < 0 && errno == ENOENT) return std::nullopt;
  if (::stat(path.c_str(), &status) < 0 || !S_ISREG(status.st_mode))
    fail_usage("{} is not a regular file", path.str());
  return rules::read_policy_text(path);
}

std::vector<rules::Setting> settings_in(const AbsolutePath& file, std::string_view text) {
  return rules::parse_policy_file(text, file.str(), {home_directory(), file.parent()});
}

void check_project_settings(std::span<const rules::Setting> settings) {
  rules::Policy().add(rules::with_profiles(settings, "", own_profiles()));
}

std::vector<rules::Setting> written_in(const AbsolutePath& directory, const AbsolutePath& workspace,
                                       std::vector<rules::Setting> settings) {
  if (directory == workspace) return settings;
  std::vector<rules::Setting> all;
  for (const rules::Setting& setting : settings) {
    all.push_back(setting);
    if (rules::kind_of(setting.key).form != rules::SettingKind::Form::pattern) continue;
    const std::string sign = setting.value.starts_with('!') ? "!" : "";
    const std::string pattern = setting.value.substr(sign.size());
    const size_t slash = pattern.find('/');
    if (slash == 0 || slash >= pattern.size() - 1 || pattern.starts_with("**/")) continue;
    all.push_back(rules::make_setting(setting.key, fmt::format("{}./{}", sign, pattern), setting.source,
                                      {home_directory(), directory}));
  }
  return all;
}

std::vector<rules::Setting> all_layers(const AbsolutePath& workspace, std::span<const rules::Setting> flags,
                                       std::string_view command) {
  std::vector<rules::Setting> chosen;
  const auto add_file = [&](const AbsolutePath& file, std::string_view text) {
    for (rules::Setting& setting : written_in(file.parent(), workspace, settings_in(file, text)))
      chosen.push_back(std::move(setting));
  };

  const AbsolutePath config = config_directory();
  if (const auto text = rules::read_policy_text(config / "config.toml"))
    chosen = settings_in(config / "config.toml", *text);
  if (const auto text = read_project_file(workspace)) {
    require_trust(workspace, *text);
    add_file(project_file(workspace), *text);
  }
  for (const rules::Setting& flag : flags) {
    if (flag.key != "policy") continue;
    const std::optional<std::string> text = rules::read_policy_text(AbsolutePath(flag.value));
    if (!text) fail_usage("--policy: there is no file {}", flag.value);
    add_file(AbsolutePath(flag.value), *text);
  }
  for (const rules::Setting& flag : flags) {
    if (flag.key != "policy") chosen.push_back(flag);
  }
  return rules::follow_moves(rules::with_profiles(chosen, command, own_profiles()), own_environment(),
                             {home_directory(), current_directory()});
}

}  // namespace escrow::session
