#include "session/policy/cases.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "rules/policy_file.h"
#include "session/view/workspace_secrets.h"

namespace escrow::session {
namespace {

// A shorter key is a dummy, and its placeholder could occur in a header by chance.
constexpr size_t kShortestKey = 4;

struct Case {
  std::string source;
  std::multimap<std::string, std::string> own;  // "when", "url" and the like
  std::vector<rules::Setting> settings;

  std::vector<std::string> all(const std::string& key) const {
    std::vector<std::string> values;
    for (auto [at, end] = own.equal_range(key); at != end; ++at) values.push_back(at->second);
    return values;
  }
};

bool is_enabled_value(std::string_view text) {
  const std::string word = lower(trim(text));
  return !word.empty() && word != "0" && word != "false" && word != "no" && word != "off";
}

// "ollama" or "sk-1234", as local servers take them. Searching traffic for one would change ordinary text.
bool is_weak(std::string_view key) {
  return key.size() < 8 || (key.size() < 20 && key.find_first_of("0123456789") == std::string_view::npos);
}

bool carries_credential(std::string_view header) {
  const std::string name = lower(header);
  return std::ranges::any_of(std::array{"auth", "key", "token", "secret", "pass", "cookie", "session"},
                             [&](const char* word) { return name.find(word) != std::string::npos; });
}

// The name of a credential that is in no variable: ESCROW_STATE_PRIMARYAPIKEY.
std::string name_for(const AgentValue& key) {
  std::string name = "ESCROW";
  for (const std::string& part : key.path) {
    if (!part.starts_with('/')) name += '_' + part;
  }
  for (char& c : name)
    c = std::isalnum(static_cast<unsigned char>(c)) ? static_cast<char>(std::toupper(c)) : '_';
  return name;
}

// Works out one case for one entry.
class CaseEvaluation {
 public:
  CaseEvaluation(const Case& rule, AgentSettings::Entry entry, AgentSettings& agent,
                 const std::vector<rules::Origin>& named_gateways, CaseFindings& findings)
      : case_(rule),
        entry_(std::move(entry)),
        agent_(agent),
        named_gateways_(named_gateways),
        findings_(findings) {}

  std::vector<rules::Setting> run() {
    const std::vector<std::string> conditions = case_.all("when");
    cause_ =
        first_match(conditions.empty() && !entry_.empty() ? std::vector<std::string>{"./*=*"} : conditions);
    if ((!conditions.empty() && !cause_) || first_match(case_.all("unless"))) return {};
    for (const std::string& text : case_.all("refuse")) findings_.refusal = message(text);
    for (const std::string& text : case_.all("warn")) findings_.warnings.push_back(message(text));

    Environment names;
    if (case_.own.contains("url") || case_.own.contains("default_url")) {
      if (!choose_server()) return {};
      names["HOST"] = host_;
      bind_keys();
      bind_headers();
    } else if (cause_ && cause_->in_workspace) {
      return {};
    }
    for (const rules::Setting& setting : case_.settings) add_filled(setting, names);
    return std::move(settings_);
  }

 private:
  void add(std::string key, std::string value) {
    settings_.push_back({std::move(key), std::move(value), case_.source, true});
  }

  void add_filled(const rules::Setting& setting, const Environment& names) {
    constexpr std::string_view kGenerate = "files.generate.";
    if (setting.key.starts_with(kGenerate))
      return add(std::string(kGenerate) + agent_.locate(setting.key.substr(kGenerate.size())).str(),
                 setting.value);
    const std::optional<std::string> key = agent_.fill(setting.key, entry_, names);
    const std::optional<std::string> value = agent_.fill(setting.value, entry_, names);
    if (!key || !value) return;
    const RunPlaces& places = agent_.places();
    rules::Setting filled =
        rules::make_setting(*key, *value, setting.source, {places.home, places.directory});
    filled.built_in = true;
    const bool is_path = rules::kind_of(*key).form == rules::SettingKind::Form::path;
    if (is_path && *value != setting.value && places.is_in_workspace(AbsolutePath(filled.value))) return;
    settings_.push_back(std::move(filled));
  }

  std::string message(const std::string& text) {
    const std::string filled = agent_.fill(text, entry_).value_or(text);
    return cause_ ? fmt::format("{}: {}", cause_->where(), filled) : filled;
  }

  // A condition is REFERENCE, which must be set and not off, or REFERENCE=GLOB. The user's own values come
  // first.
  std::optional<AgentValue> first_match(const std::vector<std::string>& conditions) {
    std::optional<AgentValue> from_workspace;
    for (const std::string& condition : conditions) {
      const size_t equals = condition.find('=');
      const bool has_glob = equals != std::string::npos;
      const std::optional<std::string> glob =
          has_glob ? agent_.fill(condition.substr(equals + 1), entry_) : "";
      if (!glob) continue;
      for (AgentValue& value : agent_.find(condition.substr(0, equals), entry_)) {
        const bool matches = has_glob ? ::fnmatch(glob->c_str(), value.text.c_str(), FNM_EXTMATCH) == 0
                                      : is_enabled_value(value.text);
        if (matches && !value.in_workspace) return std::move(value);
        if (matches && !from_workspace) from_workspace = std::move(value);
      }
    }
    return from_workspace;
  }

  // What git tracks came with the repository, whoever wrote that.
  bool is_tracked(const AgentValue& value) const {
    if (!value.in_workspace || !value.file) return false;
    const AbsolutePath& workspace = agent_.places().workspace;
    const auto tracked = tracked_files(workspace);
    const AbsolutePath real = nearly_real(*value.file);
    return !tracked || !workspace.contains(real) || std::ranges::any_of(*tracked, [&](const auto& each) {
      return workspace.resolve(each.path).contains(*value.file) || workspace.resolve(each.path) == real;
    });
  }

  // Each item is a reference, or a URL that may be a template.
  std::vector<AgentValue> urls(const std::string& key) {
    std::vector<AgentValue> found;
    for (const std::string& item : case_.all(key)) {
      if (!item.starts_with("http")) {
        std::ranges::move(agent_.find(item, entry_), std::back_inserter(found));
      } else if (const std::optional<std::string> text = agent_.fill(item, entry_)) {
        found.push_back({*text, {"", *text}});
      }
      std::erase_if(found, [](const AgentValue& value) { return trim(value.text).empty(); });
      if (!found.empty() && !found.back().in_workspace) break;
    }
    return found;
  }

  bool is_named_by_user(const rules::Url& url) const {
    return std::ranges::any_of(named_gateways_, [&](const rules::Origin& named) {
      return named == url.origin ||
             (named.host.is_local() && url.origin.host.is_local() && named.port == url.origin.port);
    });
  }

  void want(const rules::Url& url, const std::string& where, bool is_from_workspace) {
    const bool needs_gateway = url.origin.host.is_local() || (is_from_workspace && !only_binds_);
    const std::string flag =
        needs_gateway ? "--gateway " + shell_word(url.str()) : "--allow " + shell_word(url.origin.as_rule());
    findings_.wanted.push_back({url, where, flag});
  }

  // Returns the first URL that is the user's own, or that they have accepted with --gateway.
  std::optional<rules::Url> configured_url() {
    for (const AgentValue& value : urls("url")) {
      std::optional<rules::Url> url = rules::Url::parse(value.text);
      if (!url) {
        findings_.warnings.push_back(value.where() + " is not an http:// or https:// URL");
      } else if (value.in_workspace && !is_named_by_user(*url)) {
        want(*url, value.where(), true);
      } else {
        for (const std::string& name : value.variables) add("env.pass", name);
        where_ = value.where();
        return url;
      }
    }
    return std::nullopt;
  }

  bool choose_server() {
    const std::optional<rules::Url> configured = configured_url();
    const bool wants_default = !configured || case_.all("default_url").size() == 1;
    const std::vector<AgentValue> defaults = wants_default ? urls("default_url") : std::vector<AgentValue>();
    const std::optional<rules::Url> usual =
        defaults.empty() ? std::nullopt : rules::Url::parse(defaults[0].text);
    if (!configured && !usual) return false;
    const rules::Url& url = configured ? *configured : *usual;
    origin_ = url.origin;
    is_usual_ = usual && usual->origin == url.origin && !url.origin.host.is_local();
    host_ = url.origin.host.with_port(url.origin.port, 443);

    // A project's own key may open its provider. Nothing else in the workspace opens a server.
    if (cause_ && cause_->in_workspace && !is_named_by_user(url) &&
        (!is_usual_ || cause_->variable.empty() || is_tracked(*cause_))) {
      want(url, cause_->where(), true);
      return false;
    }
    if (only_binds_) {
      want(url, where_, false);
    } else if (is_usual_) {
      add("net.allow", usual->as_rule());
    } else if (!is_named_by_user(url)) {
      add("net.gateway", url.str());
    }
    return true;
  }

  // A stranger's key would send the user's work to the stranger's account.
  std::optional<AgentValue> first_usable(std::vector<AgentValue> values) {
    for (AgentValue& value : values) {
      if (value.in_workspace && value.text.empty()) continue;
      if (!is_tracked(value)) return std::move(value);
      findings_.warnings.push_back(
          fmt::format("{} is not used as a key, since git tracks that file", value.where()));
    }
    return std::nullopt;
  }

  void bind_keys() {
    std::vector<std::string> references = case_.all("keys");
    for (const std::string& reference : case_.all("key_variables")) {
      for (const AgentValue& name : agent_.find(reference, entry_)) {
        if (!name.in_workspace && name.variable.empty()) references.push_back('$' + name.text);
      }
    }
    for (const std::string& reference : references) {
      if (const std::optional<AgentValue> key = first_usable(agent_.find(reference, entry_)))
        bind_key(*key, "");
    }
  }

  void bind_headers() {
    for (const std::string& reference : case_.all("headers")) {
      for (const AgentValue& value : agent_.find(reference, entry_)) {
        if (!reference.starts_with('$')) {
          bind_header(value, value.path.back());
          continue;
        }
        for (const rules::SettingsValue& header : rules::headers_in(value.text)) {
          AgentValue part = {header.text, {value.variable, header.path[0]}, value.file};
          if (!value.locator.empty()) part.locator = value.locator + rules::pointer_to(header.path);
          part.in_workspace = value.in_workspace;
          bind_header(part, header.path[0]);
        }
      }
    }
    for (const std::string& reference : case_.all("header_variables")) {
      for (const AgentValue& name : agent_.find(reference, entry_)) {
        if (!name.in_workspace) bind_header(agent_.find('$' + name.text).back(), name.path.back());
      }
    }
  }

  void bind_header(const AgentValue& value, const std::string& header) {
    if (value.text.empty() || is_tracked(value)) return;
    if (carries_credential(header)) return bind_key(value, header);
    for (const std::string& name : value.variables) add("env.pass", name);
  }

  void bind_key(const AgentValue& key, const std::string& header) {
    const std::string_view text = rules::without_scheme(key.text);
    const bool is_set = !text.empty();
    if (is_set ? key.locator.empty() && key.variable.empty() : key.variable.empty() || only_binds_) return;
    const std::string name = key.variable.empty() ? name_for(key) : key.variable;
    if (is_set && !is_usual_ && text.size() < kShortestKey) {
      if (!key.variable.empty()) add("env.pass", name);
      return;
    }

    const std::string table = "secrets." + name + '.';
    add(table + "hosts", host_);
    add(table + "optional", "true");
    if (!header.empty()) add(table + "headers", header);
    const bool is_in_file = text.starts_with("{file:") && text.ends_with('}');
    const bool is_dummy = !is_in_file && is_weak(text);
    if (is_in_file) {
      if (key.in_workspace || !key.file) return;
      const rules::PathContext paths = {agent_.places().home, key.file->parent()};
      const AbsolutePath file =
          paths.resolve(text.substr(text.find(':') + 1, text.size() - text.find(':') - 2));
      add(table + "file", file.str());
      add("files.generate." + file.str(), "${" + name + "}\n");
    } else if (!key.locator.empty() && (key.file || key.variable.empty())) {
      add(table + "setting", key.locator);
    }
    if (is_set && !is_usual_ && is_dummy) add(table + "weak", "true");

    // A server that others have accounts on takes no other key. A dummy key shows that it has no accounts.
    const bool is_shared = origin_->tls && !origin_->host.is_local() && !is_dummy && !key.locator.empty();
    if (is_usual_ || (is_shared && !only_binds_ && header.empty())) add(table + "exclusive", "true");
    if (is_set && !origin_->is_confidential() && !is_dummy) {
      findings_.warnings.push_back(fmt::format(
          "{} gets a placeholder for {}: a key leaves this machine only under TLS. If the server needs "
          "it, use https://, or forward the server to localhost with ssh -L",
          origin_->as_rule(), key.where()));
    }
  }

  const Case& case_;
  const AgentSettings::Entry entry_;
  AgentSettings& agent_;
  const std::vector<rules::Origin>& named_gateways_;
  CaseFindings& findings_;
  std::vector<rules::Setting> settings_;
  std::optional<AgentValue> cause_;  // the value that met `when`
  std::optional<rules::Origin> origin_;
  std::string host_;
  std::string where_;
  bool is_usual_ = false;  // the server is the provider's own
  const bool only_binds_ = std::ranges::count(case_.all("allow"), "false") > 0;
};

std::map<std::string, Case> take_cases(std::vector<rules::Setting>& layers) {
  std::map<std::string, Case> cases;
  std::erase_if(layers, [&](const rules::Setting& setting) {
    const std::optional<std::string_view> key = rules::key_in_case(setting.key);
    if (!key) return false;
    Case& found = cases[setting.key.substr(0, setting.key.size() - key->size())];
    if (found.source.empty()) found.source = setting.source;
    if (key->find('.') == std::string_view::npos) {
      found.own.emplace(*key, setting.value);
    } else {
      found.settings.push_back({std::string(*key), setting.value, setting.source, true});
    }
    return true;
  });
  return cases;
}

std::vector<AgentSettings::Entry> entries_of(const Case& each, AgentSettings& agent) {
  if (!each.own.contains("each")) return {{}};
  std::vector<AgentSettings::Entry> entries;
  for (const std::string& reference : each.all("each"))
    std::ranges::move(agent.entries(reference), std::back_inserter(entries));
  return entries;
}

}  // namespace

bool CaseFindings::wants(const rules::HostPattern& host) const {
  return std::ranges::any_of(wanted,
                             [&](const WantedServer& each) { return host.matches(each.url.origin.host); });
}

CaseFindings apply_cases(std::vector<rules::Setting>& layers, AgentSettings& agent) {
  std::vector<rules::Origin> named_gateways;
  for (const rules::Setting& setting : layers) {
    const auto url = setting.key == "net.gateway" ? rules::Url::parse(setting.value) : std::nullopt;
    if (url) named_gateways.push_back(url->origin);
  }

  std::erase_if(layers, [](const rules::Setting& setting) { return setting.key.starts_with("tables."); });
  CaseFindings findings;
  for (const auto& [name, each] : take_cases(layers)) {
    std::vector<rules::Setting> settings;
    try {
      for (AgentSettings::Entry& entry : entries_of(each, agent)) {
        CaseEvaluation evaluation(each, std::move(entry), agent, named_gateways, findings);
        std::ranges::move(evaluation.run(), std::back_inserter(settings));
      }
    } catch (const UsageError& error) {
      fail_usage("{}: {}", each.source, error.what());
    }
    const auto last =
        std::ranges::find(layers.rbegin(), layers.rend(), rules::file_of(each.source),
                          [](const rules::Setting& setting) { return rules::file_of(setting.source); });
    layers.insert(last == layers.rend() ? layers.end() : last.base(), settings.begin(), settings.end());
  }
  findings.settings_files = agent.files_read();
  return findings;
}

}  // namespace escrow::session
