// Files of `KEY=VALUE` lines. Their grammars differ little, and a dotenv file is often read by several of
// them, so one reader takes all. Where they disagree about a value's end, it takes the longer value.

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "base/text.h"
#include "secrets/document.h"

namespace escrow::secrets {
namespace {

constexpr std::string_view kLineBlanks = " \t\r";
constexpr std::string_view kInUpperName = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::string_view kInAnyName = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_abcdefghijklmnopqrstuvwxyz";

class AssignmentReader {
 public:
  explicit AssignmentReader(std::string_view text)
      : whole_(text), at_(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0) {
    is_script_ = whole_.substr(at_).starts_with("#!");
  }

  Document read() && {
    for (; at_ < whole_.size(); at_ = end_of_line(whole_, at_) + 1) read_line();
    return std::move(document_);
  }

 private:
  char peek(size_t at) const { return at < text_.size() ? text_[at] : '\n'; }
  bool is_among(size_t at, std::string_view set) const {
    return set.find(peek(at)) != std::string_view::npos;
  }
  bool ends_line(size_t at) const { return is_among(skip(text_, at, kLineBlanks), "\n#;"); }

  void read_line() {
    const size_t line = at_;
    text_ = whole_;
    at_ = skip(text_, at_, kLineBlanks);
    if (peek(at_) == '[') return read_header();
    // A value keeps its place when its line is commented out.
    is_comment_ = is_among(at_, "#;");
    if (is_comment_) text_ = whole_.substr(0, end_of_line(whole_, at_));
    const size_t indentation = at_ - line;
    at_ = skip(text_, at_, "#; \t");
    is_shell_ = is_script_;
    if (!read_assignment()) return skip_yaml_block(indentation);
    do {
      at_ = skip(text_, at_, " \t;&|");
      if (text_.substr(at_).starts_with("\\\n")) at_ = skip(text_, at_ + 2, " \t");
    } while (read_assignment());
  }

  // The lines after `key: |` are that key's value, whatever they look like.
  void skip_yaml_block(size_t indentation) {
    const std::string_view line = text_.substr(at_, end_of_line(text_, at_) - at_);
    const std::string_view value = trim(line.substr(line.rfind(':') + 1));
    if (value.empty() || (value[0] != '|' && value[0] != '>') || value.size() > 3) return;
    for (size_t next = end_of_line(text_, at_) + 1; next < text_.size();
         next = end_of_line(text_, next) + 1) {
      const size_t start = skip(text_, next, kLineBlanks);
      if (start - next <= indentation && peek(start) != '\n') return;
      at_ = start;
    }
  }

  // `[a.b]`, `[[a]]`, or anything else in brackets, such as git's `[remote "origin"]`.
  void read_header() {
    const std::string_view line = text_.substr(0, end_of_line(text_, at_));
    const bool is_record = peek(at_ + 1) == '[';
    const size_t start = skip(line, at_ + (is_record ? 2 : 1), " \t");
    size_t end = start;
    std::vector<std::string> steps = read_dotted_key(line, end);
    if (steps.empty() || peek(end) != ']') {
      end = line.rfind(']');
      if (end == std::string_view::npos || end < start) return;
      steps = {std::string(line.substr(start, end - start))};
    }
    if (!ends_line(skip(line, end, "]"))) return;
    section_ = Document::kRoot;
    for (size_t i = 0; i < steps.size(); ++i)
      section_ = table(section_, steps[i], is_record && i + 1 == steps.size());
  }

  size_t table(size_t parent, const std::string& name, bool is_new_record) {
    const auto [found, is_new] = tables_.try_emplace({parent, name});
    if (is_new || is_new_record)
      found->second = document_.add({.parent = parent, .name = name, .is_record = is_new_record});
    return found->second;
  }

  void skip_shell_keyword() {
    for (const std::string_view keyword : {"export ", "declare -x ", "readonly ", "local "}) {
      if (!text_.substr(at_).starts_with(keyword) || peek(skip(text_, at_ + keyword.size(), " ")) == '=')
        continue;
      at_ = skip(text_, at_ + keyword.size(), " \t");
      is_shell_ = true;
    }
  }

  bool read_assignment() {
    skip_shell_keyword();
    size_t separator = at_;
    std::vector<std::string> steps;
    if (is_among(at_, "/@")) {  // npm's `//host/:_authToken` and `@scope:registry`
      const size_t end = std::min(text_.find_first_of("= \t\r\n", at_), text_.size());
      steps = {std::string(text_.substr(at_, end - at_))};
      separator = skip(text_, end, " \t");
    } else {
      steps = read_dotted_key(text_, separator);
    }
    if (steps.empty() || peek(separator) != '=') return false;

    Document::Node node = {.parent = section_,
                           .name = steps.back(),
                           .key = text_.substr(at_, separator - at_),
                           .is_commented_out = is_comment_};
    for (size_t i = 0; i + 1 < steps.size(); ++i) node.parent = table(node.parent, steps[i], false);
    document_.separators.push_back({separator, separator + 1});
    at_ = skip(text_, separator + 1, " \t");
    const bool is_spaced = at_ > separator + 1;
    if (is_spaced && is_shell_ && starts_assignment(at_)) return true;
    if (is_among(at_, "[{") && read_brackets(node)) return true;
    node.is_value = true;
    if (!read_strings(node)) {
      node.value = {at_, end_of_bare(is_spaced)};
      at_ = node.value.end;
      document_.add(std::move(node));
    }
    return true;
  }

  bool read_brackets(const Document::Node& node) {
    const size_t separators = document_.separators.size();
    const size_t group = document_.add(node);
    const size_t end = read_toml_brackets(text_, at_, group, document_);
    if (end != std::string_view::npos && ends_line(end)) {
      at_ = end;
      return true;
    }
    document_.nodes.resize(group);
    document_.separators.resize(separators);
    return false;
  }

  // A shell joins strings that touch, as in 'it'\''s'. Each becomes a value of its own.
  bool read_strings(Document::Node node) {
    const size_t start = at_;
    while (is_among(at_, "\"'")) {
      const Quoted string = quoted_at(text_, at_, true);
      if (string.end == std::string_view::npos) break;
      // With a quote left open, this one may be the start of a later line's value.
      const bool spans_lines = string.content.of(text_).find('\n') != std::string_view::npos;
      if (spans_lines && !is_among(string.end, " \t\r\n;")) break;
      node.value = string.content;
      node.escapes = string.escapes;
      document_.add(node);
      at_ = string.end;
      if (peek(at_) == '\\' && is_among(at_ + 1, "\"'")) at_ += 2;
      if (is_among(at_, " \t\r\n;#,")) return true;
    }
    return at_ > start && is_among(at_, " \t\r\n");
  }

  bool starts_assignment(size_t at) const {
    const size_t end = skip(text_, at, is_shell_ ? kInAnyName : kInUpperName);
    return text_.substr(at).starts_with("export ") || (end > at && peek(end) == '=' && peek(end + 1) != '=');
  }

  // To a shell a blank ends the value, and to the others only the line does.
  bool ends_bare(size_t at, bool is_spaced) const {
    const bool is_blank = is_among(at, kLineBlanks);
    if (!is_blank && peek(at) != ';') return false;
    const size_t next = skip(text_, at + 1, kLineBlanks);
    if (is_blank && is_among(next, "\n#")) return true;
    if (is_spaced) return false;
    if (is_script_) return true;
    if (!is_blank && next == at + 1) return is_shell_ && peek(next) == '\n';
    const std::string_view rest = text_.substr(next);
    return starts_assignment(next) || (is_shell_ && (!is_blank || rest.starts_with("&&") ||
                                                     rest.starts_with("||") || is_among(next, ";\\")));
  }

  size_t end_of_bare(bool is_spaced) const {
    if (is_spaced && peek(at_) == '#') return at_;
    size_t end = at_;
    size_t depth = 0;  // of `$(...)` and `${...}`
    bool in_backticks = false;
    while (peek(end) != '\n' && (depth > 0 || in_backticks || !ends_bare(end, is_spaced))) {
      if (peek(end) == '$' && is_among(end + 1, "({")) ++depth;
      if (depth > 0 && is_among(end, ")}")) --depth;
      if (peek(end) == '`' && (in_backticks || end == at_)) in_backticks = !in_backticks;
      // Properties and git's config go on after a backslash; in a dotenv file the next line is another key's.
      const bool continues = peek(end) == '\\' && (is_spaced || is_among(end + 2, " \t"));
      const bool escapes = peek(end) == '\\' && (peek(end + 1) != '\n' || continues);
      end = is_among(end, " \t") ? skip(text_, end, " \t") : end + (escapes ? 2 : 1);
    }
    while (end > at_ && is_among(end - 1, kLineBlanks)) --end;
    return end;
  }

  std::string_view whole_;
  std::string_view text_;  // up to where the current line's values may reach
  size_t at_;
  bool is_script_ = false;
  bool is_shell_ = false;    // the current line is
  bool is_comment_ = false;  // the current line is
  Document document_;
  size_t section_ = Document::kRoot;
  std::map<std::pair<size_t, std::string>, size_t> tables_;  // by parent and name
};

}  // namespace

Document read_assignments(std::string_view text) {
  return AssignmentReader(text).read();
}

}  // namespace escrow::secrets
