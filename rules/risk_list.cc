#include "rules/risk_list.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cstring>

#include "base/code_point.h"
#include "base/text.h"

namespace escrow::rules {
namespace {

using Node = toml::node_view<const toml::node>;

std::vector<std::string> texts_of(Node list) {
  std::vector<std::string> texts;
  for (const toml::node& each : list.ref<toml::array>()) texts.push_back(each.ref<std::string>());
  return texts;
}

PatternList patterns_of(Node list) {
  PatternList parsed;
  for (const std::string& line : texts_of(list)) parsed.patterns.emplace_back(line);
  return parsed;
}

RiskList::Ranges ranges_of(Node list) {
  RiskList::Ranges ranges;
  for (const toml::node& each : list.ref<toml::array>())
    ranges.emplace_back(Node(each)[0].ref<int64_t>(), Node(each)[1].ref<int64_t>());
  return ranges;
}

RiskList parse() {
  const toml::table table = toml::parse(risk_list_text());
  RiskList list{.most_deletions = static_cast<uint64_t>(table["most_deletions"].ref<int64_t>()),
                .packages = patterns_of(table["packages"]),
                .code = patterns_of(table["code"]),
                .source = patterns_of(table["source"]),
                .interpreters = patterns_of(table["interpreters"]),
                .invisible = ranges_of(table["invisible"]),
                .invisible_after_ascii = ranges_of(table["invisible_after_ascii"]),
                .install_scripts = texts_of(table["install_scripts"]),
                .git_config_files = patterns_of(table["git_config"]["files"]),
                .git_keys_that_run = texts_of(table["git_config"]["run"]),
                .git_keys_that_redirect = texts_of(table["git_config"]["redirect"]),
                .git_keys_that_repoint = texts_of(table["git_config"]["repoint"]),
                .git_keys_that_are_harmless = texts_of(table["git_config"]["harmless"])};
  for (const toml::node& each : table["path"].ref<toml::array>()) {
    const Node rule(each);
    list.paths.push_back({patterns_of(rule["match"]), rule["reason"].value_or(""),
                          rule["deleted"].value_or(""), rule["in_packages"].value_or(false),
                          rule["in_old_directory"].value_or(false)});
  }
  return list;
}

bool is_in(const RiskList::Ranges& ranges, char32_t point) {
  return std::ranges::any_of(ranges,
                             [&](auto range) { return range.first <= point && point <= range.second; });
}

size_t skip_ascii(std::string_view text, size_t at) {
  for (uint64_t word = 0; at + sizeof word <= text.size(); at += sizeof word) {
    std::memcpy(&word, text.data() + at, sizeof word);
    if ((word & 0x8080808080808080) != 0) break;
  }
  while (at < text.size() && (text[at] & 0x80) == 0) ++at;
  return at;
}

}  // namespace

bool PatternList::matches(std::string_view name) const {
  bool matched = false;
  for (const IgnorePattern& pattern : patterns) {
    if (pattern.negated() == matched && pattern.matches(name, false)) matched = !matched;
  }
  return matched;
}

std::pair<size_t, char32_t> RiskList::find_invisible(std::string_view text) const {
  for (size_t at = 0; (at = skip_ascii(text, at)) < text.size();) {
    const size_t length = utf8_length(text.substr(at));
    const char32_t point = length > 0 ? code_point(text.substr(at, length)) : 0;
    const bool after_ascii = at == 0 || (text[at - 1] & 0x80) == 0;
    if (is_in(invisible, point) || (after_ascii && is_in(invisible_after_ascii, point))) return {at, point};
    at += std::max<size_t>(length, 1);
  }
  return {std::string_view::npos, 0};
}

const RiskList& risk_list() {
  static const RiskList kList = parse();
  return kList;
}

}  // namespace escrow::rules
