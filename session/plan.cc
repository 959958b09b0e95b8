#include "shim/run/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "netproxy/credentials/log_text.h"
#include "rules/file_template.h"
#include "shim/console/messages.h"
#include "shim/run/git_filter.h"
#include "shim/run/git_settings.h"
#include "shim/run/idle_hides.h"
#include "shim/run/inherited_json.h"
#include "shim/run/workspace_secrets.h"
#include "shim/session/places.h"
#include "shim/session/workspace.h"

namespace escrow::run {
namespace {

using MaskedValues = std::map<std::string, std::string>;

// Whether the user asked for this very variable, and not for all that a pattern matches.
bool is_named(const Plan& plan, const std::string& name) {
  return std::ranges::any_of(plan.policy.variables, [&](const rules::Setting& setting) {
    return !setting.built_in && setting.value.substr(0, setting.value.find('=')) == name;
  });
}

// `value` with placeholders for bound credentials alone.
std::string conceal_bound(const netproxy::Credentials& credentials, const MaskedValues& masked,
                          const std::string& value) {
  std::string text = credentials.conceal(value);
  for (const auto& [name, real] : masked) {
    const std::string_view whole = real;
    const auto is_inside = [&](const netproxy::Credentials::Secret& bound) {
      return !bound.value.empty() && value.find(bound.value) != std::string::npos &&
             (whole.find(bound.value) != std::string::npos || bound.value.find(whole) != std::string::npos);
    };
    if (std::ranges::any_of(credentials.secrets(), is_inside)) continue;
    for (size_t at = value.find(real); at != std::string::npos; at = value.find(real, at + 1))
      text.replace(at, real.size(), real);
  }
  return text;
}

Environment environment_for(const Plan& plan, const MaskedValues& masked, const AbsolutePath& home) {
  Environment environment = passed_variables(plan.policy.variables, own_environment());
  for (auto& [name, value] : environment) {
    value = is_named(plan, name) ? conceal_bound(plan.credentials, masked, value)
                                 : plan.credentials.conceal(value);
  }
  merge_environment(environment, plan.credentials.placeholders());
  merge_environment(environment, git_variables());
  environment.try_emplace("HOME", home.str());
  environment.try_emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
  environment["PWD"] = plan.directory.str();
  return environment;
}

std::vector<GeneratedFile> files_for(const Plan& plan, const rules::PathContext& paths) {
  std::vector<GeneratedFile> files =
      git_settings_files(plan.description.files, paths.home, plan.description.workspace);
  for (GeneratedFile& file : git_filter_files(plan.description.files, plan.description.workspace))
    files.push_back(std::move(file));
  Environment values = plan.environment;
  values["WORKSPACE"] = plan.description.workspace.str();
  for (const auto& [path, text] : plan.policy.generate) {
    const std::optional<AbsolutePath> on_host = real_path(paths.resolve(path));
    if (on_host && plan.description.files.classify(*on_host, false).host == rules::HostEntry::visible)
      continue;
    if (const std::optional<std::string> filled = rules::fill_template(text, values)) {
      const auto keys = plan.policy.inherit.find(path);
      if (keys == plan.policy.inherit.end() || !on_host) {
        files.push_back({paths.resolve(path), [contents = *filled] { return contents; }});
      } else {
        files.push_back(
            {paths.resolve(path), std::bind_front(with_inherited, *filled, *on_host, keys->second)});
      }
    }
  }
  return files;
}

// A stand-in there would be staged as the user's own file, so none is made.
void warn_of_staged_logins(const Terms& terms) {
  if (!terms.logged_in) return;
  std::set<AbsolutePath> files;
  for (const rules::Login& login : terms.policy.net.logins()) {
    const std::optional<AbsolutePath> folder = real_path(login.file.parent());
    if (!folder || terms.description.files.classify(*folder, true).kind != rules::FileClass::stage) continue;
    if (!real_path(login.file) || !files.insert(login.file).second) continue;
    console::warn(
        fmt::format("the login in {} cannot be used while its folder is staged; stage only what you need "
                    "there, or set a key",
                    login.file.str()));
  }
}

void warn_of_unseen_git_directory(const session::Description& description) {
  const std::optional<session::NamedGitDirectory> git = session::named_git_directory(description.workspace);
  if (!git || git->mutual || description.files.classify(git->common, true).host == rules::HostEntry::visible)
    return;
  console::warn(
      fmt::format("git will not work inside: .git names {0}, which does not name this workspace in return; "
                  "if that is its git directory, add --stage {0}",
                  shell_word(git->common.str())));
}

}  // namespace

Plan make_plan(const Request& request) {
  const rules::PathContext paths = {session::home_directory(), session::current_directory()};
  const std::string key = session::placeholder_key();
  Terms terms = terms_for(request);
  const session::Description& described = terms.description;
  const MaskedValues masked = masked_values(described.files, described.workspace);
  warn_of_tracked_secrets(described.files, described.workspace, !masked.empty());
  warn_of_idle_hides(request.settings, described.files);
  warn_of_staged_logins(terms);
  warn_of_unseen_git_directory(described);
  netproxy::Credentials credentials(terms.policy.secrets, key, masked);
  Plan plan = {std::move(terms), std::move(credentials)};
  for (const std::string& word : request.command) plan.arguments.push_back(plan.credentials.conceal(word));
  plan.description.command = netproxy::fit_for_log(plan.credentials, request.command);
  for (rules::Setting& setting : plan.description.settings)
    setting.value = plan.credentials.conceal(setting.value);
  plan.environment = environment_for(plan, masked, paths.home);
  plan.files = files_for(plan, paths);
  return plan;
}

}  // namespace escrow::run
