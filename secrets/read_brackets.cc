// JSON, and TOML's arrays and inline tables, which differ from it in their separators and comments.

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "base/text.h"
#include "secrets/document.h"

namespace escrow::secrets {
namespace {

bool is_number_or_constant(std::string_view word) {
  return word == "true" || word == "false" || word == "null" ||
         (!word.empty() && word.find_first_not_of("0123456789+-._:eETZ") == std::string_view::npos);
}

class BracketReader {
 public:
  BracketReader(std::string_view text, size_t at, bool is_toml, Document& document)
      : text_(text), at_(at), is_toml_(is_toml), document_(document) {}

  // Reads the one array or object at the position, as the children of `group`. Returns where it ends, or npos
  // if it is not well-formed.
  size_t read_one(size_t group) {
    open_.push_back({group, text_[at_++] == '{'});
    while (!open_.empty()) {
      if (skip_space() == text_.size() || !read_token()) return std::string_view::npos;
    }
    return at_;
  }

  // Reads to the end, and passes over what is not well-formed.
  void read_all() {
    while (skip_space() < text_.size()) read_token();
  }

  size_t skip_space() {
    while ((at_ = skip(text_, at_, " \t\r\n,")) < text_.size()) {
      const std::string_view rest = text_.substr(at_);
      if (rest.starts_with(is_toml_ ? "#" : "//")) {
        at_ = end_of_line(text_, at_);
      } else if (!is_toml_ && rest.starts_with("/*")) {
        at_ = std::min(text_.find("*/", at_ + 2), text_.size() - 2) + 2;
      } else {
        break;
      }
    }
    return at_;
  }

 private:
  struct Open {
    size_t group;
    bool is_object;
  };

  // Always moves on. Returns whether the token was in its place.
  bool read_token() {
    const char c = text_[at_];
    if (c == '}' || c == ']') {
      ++at_;
      const bool fits = !open_.empty() && open_.back().is_object == (c == '}') && !keyed_;
      if (!open_.empty()) open_.pop_back();
      keyed_.reset();
      return fits;
    }
    const bool in_array = !open_.empty() && !open_.back().is_object;
    if (!open_.empty() && !in_array && !keyed_ && read_key()) return true;

    const std::optional<Document::Node> keyed = std::exchange(keyed_, std::nullopt);
    Document::Node node = keyed.value_or(Document::Node());
    if (!keyed && !open_.empty()) node.parent = open_.back().group;
    const bool has_place = keyed || in_array;
    if (c == '{' || c == '[') {
      ++at_;
      node.is_record = in_array && c == '{';
      open_.push_back({document_.add(std::move(node)), c == '{'});
    } else if (read_scalar(node) && has_place) {
      document_.add(std::move(node));
    } else {
      return false;
    }
    if (keyed) document_.separators.push_back(separator_);
    return has_place && open_.size() <= Document::kDeepest;
  }

  bool read_key() {
    size_t end = at_;
    const std::vector<std::string> steps = read_dotted_key(text_, end);
    const size_t separator = skip(text_, end, is_toml_ ? "" : " \t\r\n");
    if (steps.empty() || !text_.substr(separator).starts_with(is_toml_ ? '=' : ':')) return false;
    size_t parent = open_.back().group;
    for (size_t i = 0; i + 1 < steps.size(); ++i)
      parent = document_.add({.parent = parent, .name = steps[i]});
    keyed_ = {.parent = parent, .name = steps.back(), .key = text_.substr(at_, end - at_)};
    separator_ = {separator, separator + 1};
    at_ = separator + 1;
    return true;
  }

  bool read_scalar(Document::Node& node) {
    node.is_value = true;
    if (text_[at_] == '"' || text_[at_] == '\'') {
      const Quoted string = quoted_at(text_, at_, false);
      const bool is_closed = string.end != std::string_view::npos;
      at_ = is_closed ? string.end : end_of_line(text_, at_);
      node.value = string.content;
      node.escapes = string.escapes;
      return is_closed;
    }
    node.value = {at_, std::min(text_.find_first_of(" \t\r\n,[]{}\"", at_ + 1), text_.size())};
    at_ = node.value.end;
    return is_number_or_constant(node.value.of(text_));
  }

  std::string_view text_;
  size_t at_;
  bool is_toml_;
  Document& document_;
  std::vector<Open> open_;
  std::optional<Document::Node> keyed_;  // a key that waits for its value
  Span separator_;                       // after that key
};

}  // namespace

bool is_json(std::string_view text) {
  text = trim(text);
  if (!text.starts_with('{') && !text.starts_with('[')) return false;
  Document document;
  BracketReader reader(text, 0, false, document);
  return reader.read_one(Document::kRoot) != std::string_view::npos && reader.skip_space() == text.size();
}

Document read_json(std::string_view text) {
  Document document;
  BracketReader(text, text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0, false, document)
      .read_all();
  return document;
}

size_t read_toml_brackets(std::string_view text, size_t at, size_t group, Document& document) {
  return BracketReader(text, at, true, document).read_one(group);
}

}  // namespace escrow::secrets
