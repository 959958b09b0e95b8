#include <algorithm>
#include <optional>
#include <utility>

#include "base/text.h"
#include "secrets/document.h"

namespace escrow::secrets {
namespace {

constexpr std::string_view kXmlSpace = " \t\r\n";

// An element is a group that holds its attributes, its child elements, and its text as a value with no name.
class XmlReader {
 public:
  explicit XmlReader(std::string_view text) : text_(text) {}

  Document read() && {
    while (at_ < text_.size()) {
      if (take("<!--")) {
        if (!before_comment_) before_comment_ = open_;
      } else if (take("-->")) {
        open_ = std::exchange(before_comment_, std::nullopt).value_or(open_);
        read_text(open_);
      } else if (take("</")) {
        close(read_name());
      } else if (take("<")) {
        read_element();
      } else {
        at_ = std::min(text_.find_first_of("<-", at_ + 1), text_.size());
      }
    }
    return std::move(document_);
  }

 private:
  bool take(std::string_view word) {
    if (!text_.substr(at_).starts_with(word)) return false;
    at_ += word.size();
    return true;
  }

  std::string_view read_name() {
    const size_t start = at_;
    at_ = std::min(text_.find_first_of(" \t\r\n<>/=\"'", at_), text_.size());
    return text_.substr(start, at_ - start);
  }

  void close(std::string_view name) {
    size_t element = open_;
    for (size_t depth = 0; depth < Document::kDeepest; ++depth) {
      if (element == before_comment_.value_or(Document::kRoot)) return;
      const Document::Node& node = document_.nodes[element];
      element = node.parent;
      if (node.name != name) continue;
      open_ = element;
      return;
    }
  }

  void read_element() {
    const std::string_view name = read_name();
    if (name.empty() || name[0] == '?' || name[0] == '!') return;
    const size_t element = document_.add(
        {.parent = open_, .name = std::string(name), .key = name, .is_record = open_ != Document::kRoot});
    while (read_attribute(element)) {
    }
    if (!take(">")) return;
    open_ = element;
    read_text(element);
  }

  bool read_attribute(size_t element) {
    at_ = skip(text_, at_, kXmlSpace);
    const std::string_view name = read_name();
    const size_t separator = skip(text_, at_, kXmlSpace);
    if (name.empty() || !text_.substr(separator).starts_with('=')) return false;
    const size_t quote = skip(text_, separator + 1, kXmlSpace);
    if (quote == text_.size() || (text_[quote] != '"' && text_[quote] != '\'')) return false;
    const size_t end = text_.find(text_[quote], quote + 1);
    if (end == std::string_view::npos) return false;
    document_.separators.push_back({separator, separator + 1});
    document_.add({.parent = element,
                   .name = std::string(name),
                   .key = name,
                   .is_value = true,
                   .value = {quote + 1, end},
                   .escapes = Escapes::entities});
    at_ = end + 1;
    return true;
  }

  void read_text(size_t element) {
    at_ = skip(text_, at_, kXmlSpace);
    const bool is_cdata = take("<![CDATA[");
    const size_t end = std::min(text_.find(is_cdata ? "]]>" : "<", at_), text_.size());
    // In a comment, a tag may be a part of a sentence.
    if (before_comment_ && !is_cdata && !text_.substr(end).starts_with("</")) return;
    const std::string_view content = trim(text_.substr(at_, end - at_));
    if (content.empty() || (before_comment_ && content.find("-->") != std::string_view::npos)) return;
    const size_t start = content.data() - text_.data();
    document_.add({.parent = element,
                   .is_value = true,
                   .value = {start, start + content.size()},
                   .escapes = is_cdata ? Escapes::none : Escapes::entities});
    at_ = end;
  }

  std::string_view text_;
  size_t at_ = 0;
  Document document_;
  size_t open_ = Document::kRoot;
  std::optional<size_t> before_comment_;  // what was open when the comment began
};

}  // namespace

Document read_xml(std::string_view text) {
  return XmlReader(text).read();
}

}  // namespace escrow::secrets
