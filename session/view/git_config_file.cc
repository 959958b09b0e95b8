#include "session/view/git_config_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace escrow::session {
namespace {

std::string git_quoted(std::string_view value) {
  std::string out = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') out += '\\';
    out += c == '\n' ? 'n' : c;
  }
  return out + '"';
}

class GitConfigParser {
 public:
  explicit GitConfigParser(std::string_view text)
      : text_(text), at_(text.starts_with("\xef\xbb\xbf") ? 3 : 0) {}

  GitConfigFile parse() && {
    while (at_ < text_.size()) {
      const size_t start = at_;
      if (read_item()) continue;
      file_.bad_line = std::ranges::count(text_.substr(0, start), '\n') + 1;
      break;
    }
    return std::move(file_);
  }

 private:
  // CRLF and the end of the text both read as a line feed.
  char next() {
    if (text_.substr(at_).starts_with("\r\n")) ++at_;
    return at_ < text_.size() ? text_[at_++] : '\n';
  }

  char next_after_blanks() {
    char c = next();
    while (c == ' ' || c == '\t') c = next();
    return c;
  }

  void skip_line() {
    while (next() != '\n') {
    }
  }

  std::string read_name(bool with_dots) {
    const size_t start = at_;
    while (at_ < text_.size() && (std::isalnum(static_cast<unsigned char>(text_[at_])) != 0 ||
                                  text_[at_] == '-' || (with_dots && text_[at_] == '.'))) {
      ++at_;
    }
    return lower(text_.substr(start, at_ - start));
  }

  bool read_item() {
    if (std::isalpha(static_cast<unsigned char>(text_[at_])) != 0) return read_entry();
    const char c = next();
    if (c == '[') return read_header();
    if (c != '#' && c != ';') return std::isspace(static_cast<unsigned char>(c)) != 0;
    skip_line();
    return true;
  }

  bool read_header() {
    section_ = read_name(true);
    char c = next_after_blanks();
    if (c == ']') return !section_.empty();
    if (c != '"') return false;
    section_ += '.';
    while ((c = next()) != '"') {
      if (c == '\\') c = next();
      if (c == '\n') return false;
      section_ += c;
    }
    return next() == ']';
  }

  bool read_entry() {
    const std::string name = read_name(false);
    const char c = next_after_blanks();
    const std::optional<std::string> value = c == '=' ? read_value() : std::nullopt;
    if (c != '\n' && !value) return false;
    if (!section_.empty()) file_.entries.push_back(GitEntry::from_key(section_ + '.' + name, value).value());
    return true;
  }

  std::optional<std::string> read_value() {
    std::string value;
    std::string blanks;  // count only between other characters
    bool in_quotes = false;
    for (char c = next(); c != '\n'; c = next()) {
      if (!in_quotes && std::isspace(static_cast<unsigned char>(c)) != 0) {
        if (!value.empty()) blanks += c;
        continue;
      }
      if (!in_quotes && (c == '#' || c == ';')) {
        skip_line();
        break;
      }
      value += blanks;
      blanks.clear();
      if (c == '"') {
        in_quotes = !in_quotes;
      } else if (c != '\\') {
        value += c;
      } else if (const char escaped = next(); escaped != '\n') {
        const size_t escape = std::string_view("\"\\bnt").find(escaped);
        if (escape == std::string_view::npos) return std::nullopt;
        value += "\"\\\b\n\t"[escape];
      }
    }
    return in_quotes ? std::nullopt : std::optional(value);
  }

  std::string_view text_;
  size_t at_;
  std::string section_;  // and subsection, after a dot
  GitConfigFile file_;
};

// Takes a word in a shell's single quotes from the front of `text`: 'it'\''s'.
std::optional<std::string> take_single_quoted(std::string_view& text) {
  std::optional<std::string> word;
  while (text.starts_with('\'')) {
    const size_t end = text.find('\'', 1);
    if (end == std::string_view::npos) return std::nullopt;
    word = word.value_or("").append(text.substr(1, end - 1));
    text.remove_prefix(end + 1);
    if (text.size() < 2 || text[0] != '\\') break;
    *word += text[1];
    text.remove_prefix(2);
  }
  return word;
}

}  // namespace

std::optional<GitEntry> GitEntry::from_key(std::string_view key, std::optional<std::string> setting) {
  const size_t first = key.find('.');
  const size_t last = key.rfind('.');
  if (first == std::string_view::npos) return std::nullopt;
  GitEntry entry = {lower(key.substr(0, first)), std::nullopt, lower(key.substr(last + 1)),
                    std::move(setting)};
  if (first != last) entry.subsection = key.substr(first + 1, last - first - 1);
  return entry;
}

std::string GitEntry::key() const {
  return section + (subsection ? '.' + *subsection : "") + '.' + name;
}

std::string GitEntry::text() const {
  return fmt::format("[{}{}]\n\t{}{}\n", section, subsection ? ' ' + git_quoted(*subsection) : "", name,
                     value ? " = " + git_quoted(*value) : "");
}

GitConfigFile parse_git_config_file(std::string_view text) {
  return GitConfigParser(text).parse();
}

std::vector<GitEntry> parse_git_parameters(std::string_view text) {
  std::vector<GitEntry> entries;
  while (std::optional<std::string> key = take_single_quoted(text = trim(text))) {
    std::optional<std::string> value;
    if (text.starts_with('=')) {  // 'key'='value'
      text.remove_prefix(1);
      value = take_single_quoted(text);
    } else if (const size_t equals = key->find('='); equals != std::string::npos) {  // 'key=value'
      value = key->substr(equals + 1);
      key->resize(equals);
    }
    if (std::optional<GitEntry> entry = GitEntry::from_key(*key, value)) entries.push_back(std::move(*entry));
  }
  return entries;
}

}  // namespace escrow::session
