#include "secrets/document.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <utility>

#include "base/text.h"

namespace escrow::secrets {
namespace {

// An escape: how long it is, and the bytes that it stands for. Of size 0 if there is none.
struct Escape {
  size_t size = 0;
  std::string bytes;
};

std::string utf8_of(uint64_t point) {
  if (point < 0x80) return {static_cast<char>(point)};
  const size_t trailing = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  std::string bytes(1, static_cast<char>(0xff80 >> trailing | point >> 6 * trailing));
  for (size_t i = trailing; i-- > 0;) bytes += static_cast<char>(0x80 | (point >> 6 * i & 0x3f));
  return bytes;
}

std::optional<uint64_t> utf16_unit(std::string_view text) {
  return text.size() >= 6 && text.starts_with("\\u") ? parse_number(text.substr(2, 4), 16) : std::nullopt;
}

Escape backslash_escape(std::string_view text) {
  if (text.size() < 2 || text[0] != '\\') return {};
  if (const std::optional<uint64_t> unit = utf16_unit(text)) {
    const std::optional<uint64_t> low = *unit >> 10 == 0x36 ? utf16_unit(text.substr(6)) : std::nullopt;
    if (low) return {12, utf8_of(0x10000 + ((*unit & 0x3ff) << 10 | (*low & 0x3ff)))};
    return {6, utf8_of(*unit)};
  }
  const size_t index = std::string_view("\"\\/nrt").find(text[1]);
  return index == std::string_view::npos ? Escape() : Escape{2, {"\"\\/\n\r\t"[index]}};
}

Escape entity_escape(std::string_view text) {
  constexpr auto kEntities = std::to_array<std::pair<std::string_view, char>>(
      {{"&amp;", '&'}, {"&apos;", '\''}, {"&gt;", '>'}, {"&lt;", '<'}, {"&quot;", '"'}});
  for (const auto& [name, c] : kEntities) {
    if (text.starts_with(name)) return {name.size(), {c}};
  }
  return {};
}

bool is_in_bare_key(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-' || c == '$';
}

}  // namespace

Decoded::Decoded(std::string_view source, Span span, Escapes escapes) {
  for (size_t at = span.start; at < span.end;) {
    const std::string_view rest = source.substr(at, span.end - at);
    Escape escape;
    if (escapes == Escapes::backslashes) escape = backslash_escape(rest);
    if (escapes == Escapes::entities) escape = entity_escape(rest);
    text += escape.size == 0 ? rest.substr(0, 1) : std::string_view(escape.bytes);
    offsets.resize(text.size(), at);
    at += std::max<size_t>(escape.size, 1);
  }
  offsets.push_back(span.end);
}

Span Decoded::from_source(Span span) const {
  const auto index = [&](size_t at) {
    return std::min<size_t>(std::ranges::lower_bound(offsets, at) - offsets.begin(), text.size());
  };
  return {index(span.start), index(span.end)};
}

Quoted quoted_at(std::string_view text, size_t at, bool may_span_lines) {
  const bool is_triple = text.substr(at, 3) == std::string(3, text[at]);
  const std::string_view quote = text.substr(at, is_triple ? 3 : 1);
  const Escapes escapes = text[at] == '"' ? Escapes::backslashes : Escapes::none;
  for (size_t end = at + quote.size(); end < text.size(); ++end) {
    if (text.substr(end).starts_with(quote)) return {{at + quote.size(), end}, end + quote.size(), escapes};
    if (text[end] == '\n' && !is_triple && !may_span_lines) break;
    if (text[end] == '\\' && escapes == Escapes::backslashes) ++end;
  }
  return {};
}

std::vector<std::string> read_dotted_key(std::string_view text, size_t& at) {
  std::vector<std::string> steps;
  while (at < text.size() && steps.size() < Document::kDeepest) {
    Quoted step = {{at, at}, at};
    if (text[at] == '"' || text[at] == '\'') {
      step = quoted_at(text, at, false);
      if (step.end == std::string_view::npos) break;
    } else {
      while (step.end < text.size() && is_in_bare_key(text[step.end])) step.content.end = ++step.end;
      if (step.end == at) break;
    }
    steps.push_back(Decoded(text, step.content, step.escapes).text);
    at = skip(text, step.end, " \t");
    if (!text.substr(at).starts_with('.')) break;
    at = skip(text, at + 1, " \t");
  }
  return steps;
}

Syntax syntax_of(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = trim(text);
  if (text.starts_with('<') && !text.starts_with("<<")) return Syntax::xml;
  while (text.starts_with("//") || text.starts_with("/*")) {
    const std::string_view close = text[1] == '/' ? "\n" : "*/";
    const size_t end = text.find(close, 2);
    text = end == std::string_view::npos ? "" : trim(text.substr(end + close.size()));
  }
  return text.starts_with('{') || is_json(text) ? Syntax::json : Syntax::assignments;
}

Document read_document(std::string_view text, Syntax syntax) {
  if (syntax == Syntax::json) return read_json(text);
  return syntax == Syntax::xml ? read_xml(text) : read_assignments(text);
}

}  // namespace escrow::secrets
