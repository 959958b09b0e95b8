#include "session/view/settings_tree.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace escrow::session {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kLongestKey = 512;
constexpr std::string_view kSpaces = " \t\r\n";

bool is_quote(char c) {
  return c == '"' || c == '\'';
}

// The index of the quote that closes the one at `open`, or else of the line's end.
size_t closing_quote(std::string_view text, size_t open) {
  size_t at = open + 1;
  while (at < text.size() && text[at] != text[open] && text[at] != '\n')
    at += text[at] == '\\' && text[open] == '"' ? 2 : 1;
  return std::min(at, text.size());
}

std::string_view unquoted(std::string_view text) {
  return !text.empty() && is_quote(text[0]) ? text.substr(1, closing_quote(text, 0) - 1) : text;
}

// KEY=VALUE, KEY: VALUE or KEY "VALUE". An item of a list has no key.
std::pair<std::string_view, std::string_view> key_and_value(std::string_view text) {
  const size_t scheme_end = text.find("://");
  for (size_t at = 0; at < text.size(); ++at) {
    const bool after_quote = at > 0 && is_quote(text[at - 1]);
    const bool ends_key = at + 1 == text.size() || text[at + 1] == ' ' || text[at + 1] == '\t' || after_quote;
    const bool in_query = scheme_end < at && !after_quote && text[0] != '"';
    if ((text[at] == '=' && !in_query) || (text[at] == ':' && ends_key))
      return {unquoted(trim(text.substr(0, at))), trim(text.substr(at + 1))};
    if (!is_quote(text[at])) continue;
    if (at > 0 && (text[at - 1] == ' ' || text[at - 1] == '('))
      return {trim(text.substr(0, at - 1)), text.substr(at)};
    at = closing_quote(text, at);
  }
  return {{}, text};
}

class SettingsParser {
 public:
  explicit SettingsParser(std::string_view text) : text_(text) {}

  void read_lines(std::string_view text) {
    std::vector<size_t> indents;  // of the keys whose mappings are open
    for (const std::string_view raw : split(text, '\n')) {
      std::string_view line = trim(raw);
      if (line.empty() || line[0] == '#' || line[0] == ';') continue;
      if (open_section(line)) {
        indents.clear();
        continue;
      }
      const size_t indent = raw.find_first_not_of(" \t-");
      for (; !indents.empty() && indent <= indents.back(); indents.pop_back()) close();
      if (line.starts_with("- ")) line = trim(line.substr(2));
      auto [key, value] = key_and_value(line);
      if (!key.empty()) key_ = key;
      if (value.empty()) {
        indents.push_back(indent);
        open(key);
      } else {
        add(key_, is_quote(value[0]) ? unquoted(value) : trim(value.substr(0, value.find(" #"))));
      }
    }
  }

  void read_braces(std::string_view text) {
    size_t start = 0;
    for (size_t at = 0; at <= text.size(); ++at) {
      const char c = at < text.size() ? text[at] : '\n';
      const bool is_comment = c == '#' || text.substr(at, 2) == "//";
      if (is_quote(c)) at = std::min(closing_quote(text, at), text.size() - 1);
      if (!is_comment && std::string_view("{},;\n").find(c) == kNowhere) continue;
      read_statement(trim(text.substr(start, at - start)), c == '{');
      if (c == '}') close();
      if (is_comment) at = std::min(text.find('\n', at), text.size());
      start = at + 1;
    }
  }

  void read_xml(std::string_view text) {
    tree_.is_xml = true;
    for (size_t at = text.find('<'); at != kNowhere; at = text.find('<', at)) {
      const size_t end = text.find(text.substr(at, 4) == "<!--" ? "-->" : ">", at);
      if (end == kNowhere) return;
      const std::string_view tag = text.substr(at + 1, end - at - 1);
      const std::string_view name = tag.substr(0, tag.find_first_of(" \t\r\n/"));
      at = end + 1;
      if (tag.starts_with('!') || tag.starts_with('?')) continue;
      const size_t next = std::min(text.find('<', at), text.size());
      if (tag.starts_with('/')) {
        close();
      } else if (name == "add") {  // NuGet's <add key="..." value="..." />
        open(attribute(tag, "key"));
        add(attribute(tag, "key"), attribute(tag, "value"));
        if (tag.ends_with('/')) close();
      } else if (!tag.ends_with('/')) {
        const std::string_view content = trim(text.substr(at, next - at));
        if (text.substr(next).starts_with("<![CDATA[")) {
          at = std::min(text.find("]]>", next), text.size());
          add(name, text.substr(next + 9, at - next - 9));
        } else if (!content.empty()) {
          // Maven's <name>Private-Token</name><value>...</value>
          add(name == "value" ? std::string_view(tree_.groups[group_].name) : name, content);
        }
        open(name);
      }
    }
  }

  void read_netrc(std::string_view text) {
    tree_.is_netrc = true;
    std::string_view key;
    for (size_t at = text.find_first_not_of(kSpaces); at != kNowhere;
         at = text.find_first_not_of(kSpaces, at)) {
      const size_t end = text[at] == '"'                  ? closing_quote(text, at) + 1
                         : text[at] == '#' && key.empty() ? text.find('\n', at)
                                                          : text.find_first_of(kSpaces, at);
      const std::string_view word = text.substr(at, end - at);
      at = end;
      if (key == "machine" || (key.empty() && word == "default")) {
        group_ = 0;
        open(key.empty() ? "" : "//" + std::string(word));
      } else if (!key.empty()) {
        add(key, word[0] == '"' ? unquoted(word) : word);
      }
      const bool is_key = word == "machine" || word == "login" || word == "password" || word == "account";
      key = key.empty() && is_key ? word : "";
    }
  }

  SettingsTree take() { return std::move(tree_); }

 private:
  static std::string_view attribute(std::string_view tag, std::string_view name) {
    for (size_t at = 0; (at = tag.find_first_of("\"'", at)) != kNowhere;) {
      const size_t end = std::min(tag.find(tag[at], at + 1), tag.size());
      const std::string_view before = tag.substr(0, tag.find_last_not_of(" \t=", at - 1) + 1);
      if (before.ends_with(name)) return tag.substr(at + 1, end - at - 1);
      at = end + 1;
    }
    return tag.substr(tag.size());
  }

  // Only text in quotes counts as a value here: the rest is a number, a switch or code.
  void read_statement(std::string_view statement, bool opens) {
    if (!opens && open_section(statement)) return;
    const auto [key, value] = key_and_value(statement);
    if (!key.empty()) key_ = key;
    if (opens) return open(key.empty() ? statement : key);
    const size_t quote = value.find_first_of("\"'");
    if (quote == kNowhere) return;
    const std::string_view before = trim(value.substr(0, quote));
    if (before.find_first_not_of("[( ") == kNowhere || before == "uri(")
      add(key_, unquoted(value.substr(quote)));
  }

  bool open_section(std::string_view line) {
    if (!line.starts_with('[') || line.find(']') == kNowhere || line.find("://") != kNowhere) return false;
    line = trim(line.substr(0, line.find(']')));
    const size_t start = line.ends_with('"') ? line.find('"') : line.find_last_of(".[") + 1;
    group_ = 0;
    open(unquoted(trim(line.substr(start))));
    return true;
  }

  void open(std::string_view name) {
    tree_.groups.push_back({std::string(name), group_});
    group_ = tree_.groups.size() - 1;
  }

  void close() { group_ = tree_.groups[group_].parent; }

  void add(std::string_view key, std::string_view value) {
    if (value.empty() || key.size() > kLongestKey) return;
    tree_.entries.push_back(
        {group_, std::string(key), std::string(value), static_cast<size_t>(value.data() - text_.data())});
    if (group_ != 0 && (key == "id" || key == "name")) tree_.groups[group_].name = value;
  }

  const std::string_view text_;
  SettingsTree tree_;
  size_t group_ = 0;
  std::string_view key_;  // the latest, which the items of its list share
};

}  // namespace

SettingsTree parse_settings(std::string_view name, std::string_view text) {
  SettingsParser parser(text);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const auto ends_in = [&](std::string_view ending) { return name.ends_with(ending); };
  if (trim(text).starts_with('<')) {
    parser.read_xml(text);
  } else if (ends_in("netrc") || trim(text).starts_with("machine ")) {
    parser.read_netrc(text);
  } else if (std::ranges::any_of(split(".toml .json .gradle .kts", ' '), ends_in)) {
    parser.read_braces(text);
  } else {
    parser.read_lines(text);
  }
  return parser.take();
}

}  // namespace escrow::session
