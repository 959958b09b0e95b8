#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shim/terminal/output.h"

namespace escrow::views {

// Text with styles, for a terminal or for the page. All that is added is escaped, so it may be untrusted.
class StyledText {
 public:
  using Style = terminal::Style;

  StyledText& add(std::string_view text, Style style = Style::plain);
  StyledText& add(const StyledText& other);

  // `add`, and then a line feed.
  StyledText& line(std::string_view text = "", Style style = Style::plain);
  StyledText& line(const StyledText& other) { return add(other).line(); }

  const std::string& plain() const { return text_; }

  // With escape sequences for its styles, if `out` has colour.
  std::string render(const terminal::Output& out) const;

 private:
  struct Span {
    size_t begin;
    size_t end;
    Style style;
  };

  std::string text_;
  std::vector<Span> spans_;  // in order; what lies between them is plain
};

inline void show(terminal::Output& out, const StyledText& text) {
  out.write(text.render(out));
}

}  // namespace escrow::views
