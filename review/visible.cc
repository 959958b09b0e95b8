#include "review/visible.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "rules/risk_list.h"

namespace escrow::review {
namespace {

using Line = fs::Hunk::Line;

// The word diff is quadratic: this bounds the product of the two word counts.
constexpr size_t kMostComparisons = 1 << 20;

struct Word {
  std::string_view text;
  size_t line = 0;
  bool changed = false;
};

// Any character beyond ASCII belongs to a word, so none is ever cut.
bool is_letter(unsigned char c) {
  return c >= 0x80 || std::isalnum(c) != 0 || c == '_';
}

std::string_view without_ending(const Line& line, bool crlf) {
  const std::string_view text = line.text;
  return text.substr(0, text.size() - (crlf && text.ends_with("\r\n") ? 2 : text.ends_with('\n') ? 1 : 0));
}

std::vector<Word> words_of(std::span<const Line> lines, size_t from, size_t to, bool crlf) {
  std::vector<Word> words;
  for (size_t line = from; line < to; ++line) {
    for (std::string_view rest = without_ending(lines[line], crlf); !rest.empty();
         rest.remove_prefix(words.back().text.size())) {
      const auto letters = static_cast<size_t>(std::ranges::find_if_not(rest, is_letter) - rest.begin());
      words.push_back({rest.substr(0, std::max<size_t>(letters, 1)), line});
    }
  }
  return words;
}

// Marks what lies outside a longest common subsequence, unless that is most of the text.
void mark_differences(std::vector<Word>& removed, std::vector<Word>& added) {
  const size_t width = added.size() + 1;
  if (removed.empty() || added.empty() || removed.size() * width > kMostComparisons) return;
  const auto weight = [](const Word& word) { return static_cast<uint32_t>(trim(word.text).size() * 4 + 1); };
  std::vector<uint32_t> common((removed.size() + 1) * width);
  for (size_t i = removed.size(); i-- > 0;) {
    for (size_t j = added.size(); j-- > 0;) {
      common[i * width + j] = removed[i].text == added[j].text
                                  ? common[(i + 1) * width + j + 1] + weight(added[j])
                                  : std::max(common[(i + 1) * width + j], common[i * width + j + 1]);
    }
  }
  uint64_t total = 0;
  for (const Word& word : removed) total += weight(word);
  for (const Word& word : added) total += weight(word);
  if (uint64_t{common[0]} * 5 < total) return;
  for (size_t i = 0, j = 0; i < removed.size() || j < added.size();) {
    if (i < removed.size() && j < added.size() && removed[i].text == added[j].text) {
      ++i;
      ++j;
    } else if (j == added.size() ||
               (i < removed.size() && common[(i + 1) * width + j] >= common[i * width + j + 1])) {
      removed[i++].changed = true;
    } else {
      added[j++].changed = true;
    }
  }
  // Beside other changes, marked indentation is only noise.
  const auto is_significant = [](const Word& word) { return word.changed && !trim(word.text).empty(); };
  if (std::ranges::none_of(removed, is_significant) && std::ranges::none_of(added, is_significant)) return;
  for (std::vector<Word>* words : {&removed, &added}) {
    size_t begun = SIZE_MAX;
    for (Word& word : *words) {
      if (!trim(word.text).empty()) begun = word.line;
      if (word.line != begun) word.changed = false;
    }
  }
}

void append(std::vector<Piece>& pieces, std::string_view text, bool changed, bool escape) {
  if (text.empty()) return;
  if (pieces.empty() || pieces.back().changed != changed || pieces.back().escape != escape)
    pieces.push_back({"", changed, escape});
  pieces.back().text += text;
}

void append_escaped(std::vector<Piece>& pieces, std::string_view text, bool changed) {
  while (!text.empty()) {
    const auto [offset, point] = rules::risk_list().find_invisible(text);
    for (std::string_view rest = text.substr(0, offset); !rest.empty();) {
      const auto is_plain = [](char c) { return c == '\t' || (c >= ' ' && c < '\x7f'); };
      const auto plain = static_cast<size_t>(std::ranges::find_if_not(rest, is_plain) - rest.begin());
      const std::string_view part =
          rest.substr(0, plain > 0 ? plain : std::max<size_t>(utf8_length(rest), 1));
      const std::string shown = plain > 0 ? std::string(part) : printable(part);
      append(pieces, shown, changed, shown != part);
      rest.remove_prefix(part.size());
    }
    if (offset == std::string_view::npos) break;
    append(pieces, fmt::format("<U+{:04X}>", static_cast<uint32_t>(point)), changed, true);
    text.remove_prefix(offset + utf8_length(text.substr(offset)));
  }
}

}  // namespace

std::string visible(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c < '\x7f'; })) return std::string(text);
  std::vector<Piece> pieces;
  append_escaped(pieces, text, false);
  std::string shown;
  for (const Piece& piece : pieces) shown += piece.text;
  return printable(shown);
}

std::vector<std::vector<Piece>> pieces_of(std::span<const Line> lines, bool crlf) {
  std::vector<std::vector<Piece>> pieces(lines.size());
  const auto end_of_run = [&](size_t at, char sign) {
    while (at < lines.size() && lines[at].sign == sign) ++at;
    return at;
  };
  for (size_t at = 0; at < lines.size();) {
    const size_t middle = end_of_run(at, '-');
    const size_t end = std::max(end_of_run(middle, '+'), at + 1);
    size_t bytes = 0;
    for (const Line& line : lines.subspan(at, end - at)) bytes += line.text.size();
    if (middle == at || middle == end || bytes > kMostComparisons) {
      for (; at < end; ++at) append_escaped(pieces[at], without_ending(lines[at], crlf), false);
      continue;
    }
    std::vector<Word> removed = words_of(lines, at, middle, crlf);
    std::vector<Word> added = words_of(lines, middle, end, crlf);
    mark_differences(removed, added);
    for (const std::vector<Word>* words : {&removed, &added}) {
      for (const Word& word : *words) append_escaped(pieces[word.line], word.text, word.changed);
    }
    at = end;
  }
  return pieces;
}

}  // namespace escrow::review
