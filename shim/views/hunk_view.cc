#include "shim/views/hunk_view.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace escrow::views {
namespace {

using terminal::Style;

class Page {
 public:
  Page(terminal::Output& out, Viewport viewport) : out_(out), viewport_(viewport) {}

  // Uses up the rows that `width` characters need. False if they do not fit, or an earlier line did not.
  bool fits(size_t width) {
    const size_t rows = width / viewport_.columns + 1;
    if (left_out_ > 0 || rows > viewport_.rows) {
      ++left_out_;
      return false;
    }
    viewport_.rows -= rows;
    return true;
  }

  void show(const fs::Hunk& hunk, const review::Comparison& comparison) {
    if (hunk.old_line + hunk.new_line > 0 && fits(0))
      out_.line(out_.painted(
          Style::cyan, fmt::format("@@ line {}  {}", hunk.new_line + 1, review::visible(hunk.heading))));
    const auto lines =
        std::span(hunk.lines).first(left_out_ > 0 ? 0 : std::min(hunk.lines.size(), viewport_.rows));
    const std::vector<std::vector<review::Piece>> pieces = review::pieces_of(lines, comparison.crlf);
    size_t old_line = hunk.old_line;
    size_t new_line = hunk.new_line;
    const size_t digits = std::to_string(std::max(old_line, new_line) + hunk.lines.size()).size();
    for (size_t i = 0; i < lines.size(); ++i) {
      const char sign = lines[i].sign;
      const std::string numbers =
          fmt::format("{:>{}} {:>{}} ", sign == '+' ? "" : std::to_string(++old_line), digits + 1,
                      sign == '-' ? "" : std::to_string(++new_line), digits);
      size_t width = numbers.size();
      for (const review::Piece& piece : pieces[i])
        width += piece.text.size() + 7 * std::ranges::count(piece.text, '\t');
      if (!fits(width)) continue;
      out_.line(out_.painted(Style::dim, numbers) + painted_line(out_, sign, pieces[i]) +
                out_.painted(Style::magenta, comparison.is_body || lines[i].text.ends_with('\n')
                                                 ? ""
                                                 : "  (no newline at the end)"));
    }
    left_out_ += hunk.lines.size() - lines.size();
  }

  size_t left_out() const { return left_out_; }

 private:
  terminal::Output& out_;
  Viewport viewport_;
  size_t left_out_ = 0;
};

}  // namespace

std::string painted_line(const terminal::Output& out, char sign, std::span<const review::Piece> pieces) {
  const Style plain = sign == '+' ? Style::green : sign == '-' ? Style::red : Style::plain;
  const Style marked = sign == '+' ? Style::on_green : Style::on_red;
  std::string line;
  std::string run(1, sign);
  for (const review::Piece& piece : pieces) {
    if (!piece.changed && !piece.escape) {
      run += piece.text;
      continue;
    }
    line += out.painted(plain, std::exchange(run, ""));
    line += out.painted(piece.changed ? marked : Style::magenta, piece.text);
  }
  return line + out.painted(plain, run);
}

void show_comparison(terminal::Output& out, const review::Comparison& comparison,
                     std::span<const fs::Hunk> hunks, Viewport viewport) {
  Page page(out, viewport);
  for (const std::string& note : comparison.notes) {
    const std::string text = review::visible(note);
    if (page.fits(text.size() + 4)) out.line("    " + text);
  }
  for (const fs::Hunk& hunk : hunks) page.show(hunk, comparison);
  if (page.left_out() > 0) {
    out.line(out.painted(
        Style::yellow, fmt::format("... {} not shown; v shows all", counted(page.left_out(), "more line"))));
  }
}

}  // namespace escrow::views
