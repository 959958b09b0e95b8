#include "session/view/registry_credentials.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <optional>
#include <utility>

#include "base/base64.h"
#include "base/text.h"
#include "rules/host.h"
#include "rules/url_path.h"

namespace escrow::session {
namespace {

using Encoding = RegistryCredential::Encoding;
using Entry = SettingsTree::Entry;
using HostsByName = std::map<std::string, std::set<std::string>>;

// Endings of keys, in lower case and without punctuation.
constexpr std::string_view kCredentialEndings = "password passphrase token authident";
constexpr std::string_view kRegistryEndings =
    "registry registryserver index indexurl goproxy url urls sources channels mirror findlinks";
constexpr std::string_view kDefaultRegistryEndings = "npmconfigregistry npmregistry npmregistryserver";
constexpr std::string_view kDefaultCredentialEndings = "npmauthtoken npmauthident npmtoken npmpassword";

// Bundler's keys with a dot that are not a host's name.
constexpr std::string_view kBundlerSections = "build. gem. github. local. mirror. plugin.";

// How far above a credential its registry may be named. Maven's HTTP headers lie deepest.
constexpr int kMostLevels = 5;

constexpr auto kEntities = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&apos;", "'"}, {"&amp;", "&"}});

std::string replaced_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

// In lower case, with `separator` for each character that is neither a letter nor a digit.
std::string folded_key(std::string_view key, std::string_view separator = "") {
  std::string folded;
  for (const char c : lower(key))
    folded += std::isalnum(static_cast<unsigned char>(c)) ? std::string_view(&c, 1) : separator;
  return folded;
}

bool key_ends_in(std::string_view key, std::string_view endings) {
  const std::string folded = folded_key(key);
  return std::ranges::any_of(split(endings, ' '),
                             [&](std::string_view each) { return folded.ends_with(each); });
}

struct UrlInText {
  size_t start = 0;       // of the scheme
  size_t login_from = 0;  // the text before the @, if there is one
  size_t login_size = 0;
  std::string host;  // HOST:PORT; empty unless the scheme is https or left out
};

std::vector<UrlInText> urls_in(std::string_view text) {
  std::vector<UrlInText> urls;
  for (size_t at = text.find("//"); at != std::string_view::npos; at = text.find("//", at + 2)) {
    if (at > 0 && text[at - 1] != ':' && text[at - 1] != '_') continue;
    const std::string_view rest = text.substr(at + 2);
    std::string_view authority = rest.substr(0, rest.find_first_of("/ \t\"'"));
    const size_t sign = authority.rfind('@');
    const size_t login_size = sign == std::string_view::npos ? 0 : sign;
    authority = authority.substr(sign + 1);
    const auto parsed = rules::Authority::parse(authority.substr(0, authority.find_first_of(",|?#;")));
    const bool is_https = at >= 6 && equal_ignoring_case(text.substr(at - 6, 6), "https:");
    const bool is_secure = parsed && (is_https || at == 0 || text[at - 1] == '_');
    urls.push_back({at - (is_https ? 6 : 0), at + 2, login_size,
                    is_secure ? parsed->host.with_port(parsed->port.value_or(443)) : ""});
  }
  return urls;
}

std::string first_host_in(std::string_view text) {
  const std::vector<UrlInText> urls = urls_in(text);
  return urls.empty() ? "" : urls[0].host;
}

// BUNDLE_GEMS__CORP___ONE__TEST is the login for gems.corp-one.test.
std::optional<std::string> bundler_host(std::string_view key) {
  if (!key.starts_with("BUNDLE_") || key.find("__") == std::string_view::npos) return std::nullopt;
  const std::string name = replaced_all(replaced_all(lower(key.substr(7)), "___", "-"), "__", ".");
  const auto starts_it = [&](std::string_view section) { return name.starts_with(section); };
  if (name != "github.com" && !name.starts_with("gem.fury.") &&
      std::ranges::any_of(split(kBundlerSections, ' '), starts_it)) {
    return std::nullopt;
  }
  return first_host_in(name.find("//") == std::string::npos ? "//" + name : name);
}

// The variable of which `text` is just a reference: ${A}, ${A:-other}, ${env.A}, $A or %A%.
std::string referenced_variable(std::string_view text) {
  if (text.starts_with("${") && text.ends_with('}')) {
    text.remove_prefix(text.starts_with("${env.") ? 6 : 2);
    return std::string(text.substr(0, text.find_first_of(":-?}")));
  }
  if (text.size() > 2 && text.starts_with('%') && text.ends_with('%')) {
    text.remove_suffix(1);
  } else if (!text.starts_with('$')) {
    return "";
  }
  const bool is_name =
      text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", 1) == std::string_view::npos;
  return is_name ? std::string(text.substr(1)) : "";
}

std::string decoded(std::string_view text, Encoding encoding) {
  if (encoding == Encoding::percent) return rules::percent_decode(text);
  if (encoding == Encoding::base64) return base64_decode(text).value_or("");
  std::string value(text);
  if (encoding == Encoding::plain) return value;
  for (const auto& [entity, character] : kEntities) value = replaced_all(value, entity, character);
  return value;
}

// Adds the registries of one file or variable, by the names under which credentials may refer to them.
// The default registry's name is empty.
void add_registry_names(const ToolSettings& settings, HostsByName& names) {
  for (const Entry& entry : settings.tree.entries) {
    const std::string& group = settings.tree.groups[entry.group].name;
    for (const UrlInText& url : urls_in(entry.value)) {
      const std::string_view before = std::string_view(entry.value).substr(0, url.start);
      if (entry.group != 0) {
        if (entry.key == group || key_ends_in(entry.key, kRegistryEndings))
          names[folded_key(group, "_")].insert(url.host);
      } else if (entry.key == "registry" || key_ends_in(entry.key, kDefaultRegistryEndings)) {
        names[""].insert(url.host);
      } else if (settings.kind == ToolSettings::Kind::variable &&
                 before.ends_with('=')) {  // UV_INDEX=NAME=URL
        const std::string_view name = before.substr(before.rfind(' ') + 1);
        names[folded_key(name.substr(0, name.size() - 1), "_")].insert(url.host);
      } else if (const std::vector<std::string_view> words = split(entry.key, '_'); words.size() > 3) {
        // CARGO_REGISTRIES_NAME_INDEX
        const size_t start = words[0].size() + words[1].size() + 2;
        names[folded_key(entry.key.substr(start, entry.key.rfind('_') - start), "_")].insert(url.host);
      }
    }
  }
}

class CredentialFinder {
 public:
  CredentialFinder(const ToolSettings& settings, size_t index, const HostsByName& names, Registries& found)
      : settings_(settings), index_(index), names_(names), found_(found) {
    for (const Entry& entry : settings.tree.entries) {
      if (key_ends_in(entry.key, kRegistryEndings) && entry.value.find("//") != std::string::npos)
        group_hosts_.try_emplace(entry.group, first_host_in(entry.value));
    }
  }

  void examine(const Entry& entry) {
    const std::vector<UrlInText> urls = urls_in(entry.value);
    const size_t inner = lower(entry.value).find("password=");
    const Encoding written = settings_.tree.is_xml ? Encoding::xml : Encoding::plain;
    if (const std::optional<std::string> host = bundler_host(entry.key)) {
      add_login(entry, 0, entry.value.size(), Encoding::percent, *host);
    } else if (entry.key.ends_with("_auth") || key_ends_in(entry.key, "authident")) {
      const bool is_encoded = entry.value.find(':') == std::string::npos;
      add_login(entry, 0, entry.value.size(), is_encoded ? Encoding::base64 : written, host_for(entry));
    } else if (key_ends_in(entry.key, kCredentialEndings)) {
      const bool is_npms = entry.key == "_password" || entry.key.ends_with(":_password");
      add(entry, 0, entry.value.size(), is_npms ? Encoding::base64 : written, host_for(entry));
    } else if (entry.key.starts_with("NuGetPackageSourceCredentials_") && inner != std::string::npos) {
      const size_t start = inner + 9;
      add(entry, start, std::min(entry.value.find(';', start), entry.value.size()) - start, written,
          host_for(entry));
    } else {
      for (const UrlInText& url : urls)
        add_login(entry, url.login_from, url.login_size, Encoding::percent, url.host);
      if (settings_.kind != ToolSettings::Kind::project) note_registry(entry, urls);
    }
  }

 private:
  void note_registry(const Entry& entry, const std::vector<UrlInText>& urls) {
    if (!key_ends_in(entry.key, kRegistryEndings) && !key_ends_in(entry.key, "username")) return;
    for (const UrlInText& url : urls) found_.hosts.insert(url.host.substr(0, url.host.rfind(':')));
    for (size_t at = entry.value.find_first_of("$%"); at != std::string::npos;
         at = entry.value.find("${", at + 1)) {
      const size_t end = entry.value.find('}', at);
      const std::string name =
          referenced_variable(entry.value.substr(at, end == std::string::npos ? end : end - at + 1));
      if (!name.empty()) found_.variables.insert(name);
    }
  }

  std::string named_host(const std::string& name) const {
    const auto hosts = names_.find(name);
    return hosts != names_.end() && hosts->second.size() == 1 ? *hosts->second.begin() : "";
  }

  std::string host_for(const Entry& entry) const {
    if (entry.key.find("//") != std::string::npos) return first_host_in(entry.key);
    // A password is for a registry only if its key says no more than that; API_TOKEN is for something else.
    const bool is_default = key_ends_in(entry.key, kDefaultCredentialEndings) || entry.key.starts_with('_');
    if (settings_.kind == ToolSettings::Kind::variable && !is_default) return host_in_variable(entry.key);
    if (!is_default && entry.key.find('_') != std::string::npos) return "";
    size_t group = entry.group;
    for (int up = 0; group != 0 && up < kMostLevels; ++up, group = settings_.tree.groups[group].parent) {
      const std::string& name = settings_.tree.groups[group].name;
      if (name.find("//") != std::string::npos) return first_host_in(name);
      if (const auto own = group_hosts_.find(group); own != group_hosts_.end()) return own->second;
      const std::string folded = folded_key(replaced_all(name, "_x0020_", " "), "_");
      if (!folded.empty() && names_.contains(folded)) return named_host(folded);
    }
    return is_default ? named_host("") : "";
  }

  // UV_INDEX_NAME_PASSWORD holds the registry's name. The longest name that fits is meant.
  std::string host_in_variable(const std::string& variable) const {
    const std::string words = folded_key(variable, "_") + '_';
    std::string longest;
    for (const auto& [name, hosts] : names_) {
      const auto ends_with_name = [&](std::string_view last) {
        return words.ends_with(fmt::format("_{}_{}", name, last));
      };
      if (name.size() > longest.size() &&
          std::ranges::any_of(split("password_ token_ ", ' '), ends_with_name))
        longest = name;
    }
    return longest.empty() ? "" : named_host(longest);
  }

  // USER:PASSWORD, or a token in the user's place.
  void add_login(const Entry& entry, size_t start, size_t size, Encoding encoding, const std::string& host) {
    const std::string_view text = std::string_view(entry.value).substr(start, size);
    const size_t colon = referenced_variable(text).empty() ? text.find(':') : std::string_view::npos;
    if (colon == std::string_view::npos) {
      // As in ssh://git@host, a short word is a user's name.
      if (text.size() >= 16 || start == 0 || !referenced_variable(text).empty())
        add(entry, start, size, encoding, host);
    } else if (colon + 1 == size || text.ends_with(":x-oauth-basic")) {
      add(entry, start, colon, encoding, host);
    } else {
      add(entry, start + colon + 1, size - colon - 1, encoding, host);
    }
  }

  void add(const Entry& entry, size_t start, size_t size, Encoding encoding, const std::string& host) {
    const std::string_view text = std::string_view(entry.value).substr(start, size);
    if (text.empty() || text == "true" || text == "false") return;
    RegistryCredential credential = {index_, entry.offset + start, size, encoding};
    credential.host = host;
    credential.variable = settings_.kind == ToolSettings::Kind::variable ? "" : referenced_variable(text);
    if (credential.variable.empty()) credential.set_text(text);
    if (entry.key.ends_with("-Token")) credential.header = lower(entry.key);
    found_.credentials.push_back(std::move(credential));
  }

  const ToolSettings& settings_;
  const size_t index_;
  const HostsByName& names_;
  Registries& found_;
  std::map<size_t, std::string> group_hosts_;  // of the groups that name a registry themselves
};

}  // namespace

void RegistryCredential::set_text(std::string_view text) {
  value = decoded(text, encoding);
  if (value.empty()) {  // it was not base64 after all
    encoding = Encoding::plain;
    value = text;
  }
  if (encoding != Encoding::base64) return;
  user = value.substr(0, value.find(':') + 1);
  value.erase(0, user.size());
}

std::string RegistryCredential::encode(std::string_view replacement) const {
  if (encoding == Encoding::base64) return base64_encode(user + std::string(replacement));
  std::string text(replacement);
  if (encoding == Encoding::xml) return replaced_all(text, "\"", "&quot;");
  if (encoding == Encoding::plain) return text;
  for (const char c : std::string_view("%/\"\\+=@:"))
    text = replaced_all(text, std::string(1, c), fmt::format("%{:02X}", static_cast<int>(c)));
  return text;
}

Registries find_registries(const std::vector<ToolSettings>& settings) {
  std::map<std::string, HostsByName> by_tool;
  for (const ToolSettings& each : settings) {
    if (each.kind != ToolSettings::Kind::project) add_registry_names(each, by_tool[tool_of(each.listed)]);
  }
  Registries found;
  for (size_t i = 0; i < settings.size(); ++i) {
    const bool is_project = settings[i].kind == ToolSettings::Kind::project;
    HostsByName own_names;
    if (is_project) add_registry_names(settings[i], own_names);
    CredentialFinder finder(settings[i], i, is_project ? own_names : by_tool[tool_of(settings[i].listed)],
                            found);
    for (const Entry& entry : settings[i].tree.entries) finder.examine(entry);
  }
  return found;
}

}  // namespace escrow::session
