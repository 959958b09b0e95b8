#include "shim/views/styled_text.h"

#include "base/text.h"

namespace escrow::views {

StyledText& StyledText::add(std::string_view text, Style style) {
  const size_t begin = text_.size();
  text_ += printable(text);
  if (style != Style::plain) spans_.push_back({begin, text_.size(), style});
  return *this;
}

StyledText& StyledText::add(const StyledText& other) {
  for (const Span& span : other.spans_)
    spans_.push_back({text_.size() + span.begin, text_.size() + span.end, span.style});
  text_ += other.text_;
  return *this;
}

StyledText& StyledText::line(std::string_view text, Style style) {
  add(text, style);
  text_ += '\n';
  return *this;
}

std::string StyledText::render(const terminal::Output& out) const {
  const std::string_view text = text_;
  std::string rendered;
  size_t done = 0;
  for (const Span& span : spans_) {
    rendered += text.substr(done, span.begin - done);
    rendered += out.painted(span.style, text.substr(span.begin, span.end - span.begin));
    done = span.end;
  }
  return rendered.append(text.substr(done));
}

}  // namespace escrow::views
