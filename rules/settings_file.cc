#include "rules/settings_file.h"

#include <sys/stat.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "rules/policy_file.h"

namespace escrow::rules {
namespace {

constexpr size_t kLargestSettings = 64 << 20;
constexpr size_t kDeepestSetting = 12;  // no agent's setting lies deeper

// Blanks each comma that only space and comments part from a closing bracket.
void blank_trailing_commas(std::string& json) {
  size_t comma = std::string::npos;
  for (size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '/') {
      at = json[at + 1] == '*' ? json.find("*/", at + 2) : json.find('\n', at);
      if (at == std::string::npos) return;
      if (json[at] == '*') ++at;
    } else if (static_cast<unsigned char>(c) > ' ') {
      if ((c == '}' || c == ']') && comma != std::string::npos) json[comma] = ' ';
      comma = c == ',' ? at : std::string::npos;
      if (c != '"') continue;
      for (++at; at < json.size() && json[at] != '"'; ++at) at += json[at] == '\\' ? 1 : 0;
    }
  }
}

class ValueCollector {
 public:
  void add(const nlohmann::json& node) {
    if (node.is_string()) return add_text(node.get<std::string>());
    if (node.is_boolean() || node.is_number()) return add_text(node.dump());
    if (!node.is_structured()) return;
    for (const auto& item : node.items()) add_child(item.key(), item.value());
  }

  void add(const toml::node& node) {
    if (const toml::table* table = node.as_table()) {
      for (const auto& [key, child] : *table) add_child(key.str(), child);
    } else if (const toml::array* list = node.as_array()) {
      for (size_t i = 0; i < list->size(); ++i) add_child(std::to_string(i), (*list)[i]);
    } else if (node.is_string()) {
      add_text(node.as_string()->get());
    } else if (node.is_boolean()) {
      add_text(node.as_boolean()->get() ? "true" : "false");
    } else if (node.is_integer()) {
      add_text(std::to_string(node.as_integer()->get()));
    }
  }

  std::vector<SettingsValue> take() { return std::move(values_); }

 private:
  template <typename Node>
  void add_child(std::string_view key, const Node& child) {
    if (path_.size() == kDeepestSetting) return;
    path_.emplace_back(key);
    add(child);
    path_.pop_back();
  }

  void add_text(std::string text) { values_.push_back({path_, std::move(text)}); }

  std::vector<std::string> path_;
  std::vector<SettingsValue> values_;
};

// Without its quotes, or else without the comment after it.
std::string bare_value(std::string_view text) {
  text = trim(text);
  const bool is_quoted = text.starts_with('"') || text.starts_with('\'');
  return std::string(is_quoted ? text.substr(1, text.find(text[0], 1) - 1)
                               : trim(text.substr(0, text.find(" #"))));
}

// An item `NAME=VALUE` of a list is found by its name, and any other by its position.
SettingsValue list_item(const std::string& list, std::string_view text, size_t position) {
  const std::string item = bare_value(text);
  const size_t equals = item.find('=');
  if (equals == std::string::npos) return {{list, std::to_string(position)}, item};
  return {{list, item.substr(0, equals)}, item.substr(equals + 1)};
}

std::vector<SettingsValue> values_in_lines(std::string_view text) {
  std::map<std::string, std::vector<SettingsValue>> by_key;
  std::string key;
  const auto add_item = [&](std::string_view item) {
    by_key[key].push_back(list_item(key, item, by_key[key].size()));
  };
  for (std::string_view line : split(text, '\n')) {
    line = trim(line);
    if (line.starts_with("export ")) line.remove_prefix(line.find(' '));
    const size_t sign = line.find_first_of("=:");
    if (line.starts_with("- ")) add_item(line.substr(2));
    if (line.starts_with("- ") || line.starts_with('#') || sign == std::string_view::npos) continue;
    key = trim(line.substr(0, sign));
    by_key[key].clear();  // the last assignment counts
    const std::string value = bare_value(line.substr(sign + 1));
    if (line[sign] == ':' && value.starts_with('[') && value.ends_with(']')) {
      std::ranges::for_each(split(std::string_view(value).substr(1, value.size() - 2), ','), add_item);
    } else if (!value.empty() || line[sign] == '=') {
      by_key[key].push_back({{key}, value});
    }
  }
  std::vector<SettingsValue> values;
  for (auto& [name, some] : by_key) std::ranges::move(some, std::back_inserter(values));
  return values;
}

}  // namespace

std::vector<SettingsValue> read_settings_file(const AbsolutePath& file) {
  struct stat status = {};
  if (::stat(file.c_str(), &status) < 0 || !S_ISREG(status.st_mode)) return {};
  const bool is_json = file.name().ends_with(".json") || file.name().ends_with(".jsonc");
  std::string text = read_file(file, is_json ? kLargestSettings : kLargestPolicy).value_or("");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (trim(text).empty()) return {};
  if (is_json) return values_in_json(std::move(text), file.str());
  if (!file.name().ends_with(".toml")) return values_in_lines(text);
  require_short_keys(text, file.str());
  ValueCollector collector;
  try {
    collector.add(toml::parse(text));
  } catch (const toml::parse_error& error) {
    fail("{} is not valid TOML at line {}", file.str(), error.source().begin.line);
  }
  return collector.take();
}

std::vector<SettingsValue> values_in_json(std::string text, std::string_view name) {
  blank_trailing_commas(text);
  const auto json = nlohmann::json::parse(text, nullptr, false, true);
  if (json.is_discarded()) fail("{} is not valid JSON", name);
  ValueCollector collector;
  collector.add(json);
  return collector.take();
}

std::vector<SettingsValue> headers_in(std::string_view text) {
  std::vector<SettingsValue> headers;
  for (const std::string_view line : split(text, text.find('\n') == std::string_view::npos ? ',' : '\n')) {
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    headers.push_back(
        {{std::string(trim(line.substr(0, colon)))}, std::string(trim(line.substr(colon + 1)))});
  }
  return headers;
}

std::string_view without_scheme(std::string_view text) {
  text = trim(text);
  const std::string scheme = lower(text.substr(0, text.find(' ') + 1));
  return scheme == "bearer " || scheme == "token " ? trim(text.substr(scheme.size())) : text;
}

std::string pointer_to(const std::vector<std::string>& path) {
  nlohmann::json::json_pointer pointer;
  for (const std::string& name : path) pointer /= name;
  return pointer.to_string();
}

std::optional<std::string> read_credential(std::string_view locator) {
  const size_t hash = std::min(locator.find("#/"), locator.size() - (locator.ends_with('#') ? 1 : 0));
  const std::string place(locator.substr(0, hash));
  const std::string_view wanted = locator.substr(std::min(hash + 1, locator.size()));
  std::vector<SettingsValue> values;
  if (!place.starts_with('$')) {
    values = read_settings_file(AbsolutePath(place));
  } else if (const char* text = std::getenv(place.c_str() + 1)) {
    values =
        trim(text).starts_with('{') ? values_in_json(text, place) : std::vector<SettingsValue>{{{}, text}};
  }
  for (const SettingsValue& value : values) {
    const std::string pointer = pointer_to(value.path);
    if (pointer == wanted) return std::string(without_scheme(value.text));
    if (!wanted.starts_with(pointer + '/')) continue;
    for (const SettingsValue& header : headers_in(value.text)) {
      if (pointer + pointer_to(header.path) == wanted) return std::string(without_scheme(header.text));
    }
  }
  return std::nullopt;
}

}  // namespace escrow::rules
