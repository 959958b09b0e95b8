#include "session/view/git_settings.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "secrets/masker.h"
#include "secrets/scanner.h"
#include "session/places.h"
#include "session/view/git_filter.h"
#include "session/view/git_sources.h"

namespace escrow::session {
namespace {

// Shell patterns for keys, in lower case. docs/sandbox.md repeats this list.
constexpr auto kDroppedKeys = std::to_array<const char*>({
    // Keychains and signing keys are outside.
    "credential.*helper",
    "core.askpass",
    "commit.gpgsign",
    "tag.gpgsign",
    "tag.forcesignannotated",
    "push.gpgsign",
    // escrow's proxy is the only way out, and it makes the TLS connection to the server.
    "http.*proxy",
    "https.proxy",
    "remote.*.proxy",
    "core.gitproxy",
    "http.*sslcainfo",
    "http.*sslcapath",
    "http.*sslcert",
    "http.*sslkey",
    "http.*pinnedpubkey",
    // The monitor watches the host's files.
    "core.fsmonitor",
});

// Programs whose output git stores.
constexpr auto kCommandKeys =
    std::to_array<const char*>({"filter.*.clean", "filter.*.process", "filter.*.smudge",
                                "lfs.extension.*.clean", "lfs.extension.*.smudge", "merge.*.driver"});

// A place where nothing can be written.
constexpr std::string_view kNoLfsStorage = "/etc/escrow/add-your-lfs.storage-with--stage";

bool is_among(std::span<const char* const> patterns, const std::string& key) {
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return ::fnmatch(pattern, key.c_str(), 0) == 0; });
}

// `url."git@host:".insteadOf = https://host/` would turn a URL that works inside into one that needs SSH
// keys.
bool rewrites_http_to_ssh(const GitEntry& entry) {
  if (entry.section != "url" || !entry.subsection || !entry.value.value_or("").starts_with("http"))
    return false;
  const std::string& target = *entry.subsection;
  const bool is_scp_like = target.find(':') < target.find('/') && target.find("://") == std::string::npos;
  return is_scp_like || target.starts_with("ssh://") || target.starts_with("git+ssh://");
}

// The name stays the same between runs, since a ~/.gitconfig that the command has edited refers to it.
AbsolutePath copy_of(const AbsolutePath& included) {
  return AbsolutePath("/etc/escrow/git-config-" + hex(sha256({included.str()}).substr(0, 6)));
}

std::string setting_text(const std::string& key, std::string_view value) {
  return GitEntry::from_key(key, std::string(value)).value().text();
}

}  // namespace

class GitSettings::Translator {
 public:
  Translator(rules::FileRules view, const AbsolutePath& home, AbsolutePath workspace,
             const secrets::Credentials& credentials)
      : view_(std::move(view)),
        home_(home),
        workspace_(std::move(workspace)),
        credentials_(credentials, {}, {}),
        sources_(GitSources::of_user(home)) {}

  const GitSources& sources() const { return sources_; }
  const AbsolutePath& home() const { return home_; }

  // If the person has made it visible, git inside reads it at its own path.
  bool shows_xdg_file() const {
    return sources_.xdg && real_path(*sources_.xdg) &&
           view_.classify(nearly_real(sources_.xdg->parent()) / "config", false).host ==
               rules::HostEntry::visible;
  }

  std::vector<GitEntry> translated(const std::vector<GitEntry>& entries) const {
    std::vector<GitEntry> passed;
    if (entries.empty()) return passed;
    const secrets::Masker masker(placeholder_key(), credentials_.scanner().placeholders().version());
    for (GitEntry entry : entries) {
      if (is_among(kDroppedKeys, entry.key()) || rewrites_http_to_ssh(entry)) continue;
      if (entry.value) entry.value = value_of(entry, masker);
      if (entry.subsection) entry.subsection = masked(masker, "", *entry.subsection);
      passed.push_back(std::move(entry));
    }
    return passed;
  }

  std::string text_of(const std::optional<AbsolutePath>& path) const {
    const auto found = path ? sources_.files.find(*path) : sources_.files.end();
    if (found == sources_.files.end()) return "";
    std::string text;
    for (const GitEntry& entry : translated(found->second.entries)) text += entry.text();
    // Git refuses this line, as it does the original on the host.
    if (const size_t line = found->second.bad_line; line != 0)
      text += fmt::format("escrow cannot read line {} of {}\n", line, printable(path->str()));
    return text;
  }

  // Git goes on without a filter that fails, unless it is required. A required one needs both directions.
  std::string global_text() const {
    GitSources all = sources_;
    all.add(common_git_directory(workspace_) / "config", home_);
    std::set<std::string> filters;
    for (const auto& [path, file] : all.files) {
      for (const GitEntry& entry : file.entries) {
        if (entry.section == "filter" && is_among(kCommandKeys, entry.key()))
          filters.insert(*entry.subsection);
      }
    }
    GitSources earlier;
    if (sources_.system) earlier.add(*sources_.system, home_);
    if (shows_xdg_file()) earlier.add(*sources_.xdg, home_);
    std::set<std::string> earlier_keys;
    for (const auto& [path, file] : earlier.files) {
      for (const GitEntry& entry : file.entries) earlier_keys.insert(entry.key());
    }

    std::string defaults;
    std::string overrides = git_filter_config();
    for (const std::string& filter : filters) {
      overrides += setting_text("filter." + filter + ".required", "true");
      for (const char* direction : {".clean", ".smudge"}) {
        const std::string key = "filter." + filter + direction;
        if (!earlier_keys.contains(key)) defaults += setting_text(key, "cat");
      }
    }
    return defaults + (shows_xdg_file() ? "" : text_of(sources_.xdg)) + text_of(sources_.global) + overrides;
  }

 private:
  std::string masked(const secrets::Masker& masker, std::string_view key, const std::string& value) const {
    // A bound value may stand under any key. Where the masker finds it too, both give the same placeholder.
    const secrets::Masker::Masked found = masker.mask_value(key, value);
    std::string text = credentials_.conceal(value);
    for (const secrets::Span& span : found.spans) text.replace(span.start, span.size(), span.of(found.text));
    return text;
  }

  std::string value_of(const GitEntry& entry, const secrets::Masker& masker) const {
    const std::string key = entry.key();
    const std::string& value = *entry.value;
    if (const std::optional<AbsolutePath> included = included_by(entry)) return copy_of(*included).str();
    // Objects written to a folder that is not staged would never reach the host, though their pointers do.
    if (key == "lfs.storage" && value.starts_with('/') &&
        view_.classify(nearly_real(AbsolutePath(value)), true).kind != rules::FileClass::stage) {
      return std::string(kNoLfsStorage);
    }
    // The person chooses the names in these sections, and a signing key is named by its public half.
    const bool has_telling_name = entry.section != "alias" && entry.section != "pretty" &&
                                  entry.section != "pager" && key != "user.signingkey";
    std::string shown = masked(masker, has_telling_name ? entry.name : "", value);
    if (shown == value || !is_among(kCommandKeys, key)) return shown;
    // With a placeholder for its key, the program might succeed and write something else.
    return fmt::format("echo {} >&2; false",
                       shell_word("escrow: " + key + " holds a credential, and is not passed in"));
  }

  rules::FileRules view_;
  AbsolutePath home_;
  AbsolutePath workspace_;
  secrets::Credentials credentials_;
  GitSources sources_;
};

GitSettings::GitSettings(const rules::FileRules& view, const AbsolutePath& home,
                         const AbsolutePath& workspace, const secrets::Credentials& credentials)
    : translator_(std::make_shared<Translator>(view, home, workspace, credentials)) {}

std::vector<GeneratedFile> GitSettings::files() const {
  const GitSources& sources = translator_->sources();
  std::map<AbsolutePath, std::optional<AbsolutePath>> originals = {
      {AbsolutePath("/etc/gitconfig"), sources.system}};
  if (translator_->shows_xdg_file()) originals[*sources.xdg] = sources.xdg;
  const auto add_copies = [&](const std::vector<GitEntry>& entries) {
    for (const GitEntry& entry : entries) {
      if (const std::optional<AbsolutePath> included = included_by(entry))
        originals[copy_of(*included)] = included;
    }
  };
  for (const auto& [path, file] : sources.files) add_copies(file.entries);
  add_copies(sources.variables);

  std::vector<GeneratedFile> generated = {
      {translator_->home() / ".gitconfig", std::bind_front(&Translator::global_text, translator_)}};
  for (const auto& [path, original] : originals)
    generated.push_back({path, std::bind_front(&Translator::text_of, translator_, original)});
  return generated;
}

void GitSettings::add_variables(Environment& environment) const {
  // If `--env` has passed these on, git would look for a file that is not inside.
  for (const char* name : {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"}) {
    const auto passed = environment.find(name);
    if (passed != environment.end() && passed->second == variable(name)) environment.erase(passed);
  }
  for (const char* name :
       {"EMAIL", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_NAME", "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_NAME"}) {
    if (const std::optional<std::string> value = variable(name)) environment.try_emplace(name, *value);
  }
  // Settings that `--env` has passed on stay as the person asked for them.
  std::vector<GitEntry> entries;
  if (!environment.contains("GIT_CONFIG_COUNT") || !variable("GIT_CONFIG_COUNT"))
    entries = translator_->translated(translator_->sources().variables);
  for (const char* section : {"commit", "tag"})
    entries.push_back({section, std::nullopt, "gpgSign", "false"});
  Environment variables = {{"GIT_CONFIG_COUNT", std::to_string(entries.size())}};
  for (size_t i = 0; i < entries.size(); ++i) {
    variables[fmt::format("GIT_CONFIG_KEY_{}", i)] = entries[i].key();
    variables[fmt::format("GIT_CONFIG_VALUE_{}", i)] = entries[i].value.value_or("true");
  }
  merge_environment(environment, variables);
}

}  // namespace escrow::session
