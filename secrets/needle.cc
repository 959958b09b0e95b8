#include "secrets/needle.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/base64.h"
#include "base/text.h"

namespace escrow::secrets {
namespace {

constexpr size_t kAnchorSize = 8;
constexpr size_t kMaxAnchorSpellings = 32;
constexpr size_t kShortestWrappedLine = 16;
constexpr std::string_view kBreaks[] = {"\r\n", "\n", "\\n"};  // real, and as JSON writes one

bool is_plain(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0;
}

// The ways to write one byte.
const std::vector<std::string>& spellings(char c) {
  static const auto table = [] {
    std::vector<std::vector<std::string>> all(256);
    for (int byte = 0; byte < 256; ++byte) {
      auto& ways = all[byte];
      if (!std::isalnum(byte)) {
        ways = {fmt::format("%{:02X}", byte), fmt::format("%{:02x}", byte), fmt::format("\\u{:04X}", byte),
                fmt::format("\\u{:04x}", byte)};
        ways.erase(std::unique(ways.begin(), ways.end()), ways.end());
      }
      const size_t escape = std::string_view("/\"\\\n\r\t").find(static_cast<char>(byte));
      if (escape != std::string_view::npos) ways.push_back({'\\', "/\"\\nrt"[escape]});
      if (byte == ' ') ways.emplace_back("+");
      ways.emplace_back(1, static_cast<char>(byte));
    }
    return all;
  }();
  return table[static_cast<unsigned char>(c)];
}

void respell(char c, size_t width, char* target) {
  const auto byte = static_cast<unsigned char>(c);
  if (width == 1) *target = c;
  if (width == 3) fmt::format("%{:02X}", byte).copy(target, width);
  if (width == 6) fmt::format("\\u{:04x}", byte).copy(target, width);
}

// The size of the line break at `at`, or 0.
size_t break_size(std::string_view text, size_t at) {
  for (const std::string_view each : kBreaks) {
    const std::string_view there = text.substr(at, each.size());
    if (each.starts_with(there)) return there.size();
  }
  return 0;
}

// Characters past ASCII as JSON's \uXXXX.
std::string json_ascii(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const size_t size = std::max<size_t>(utf8_length(text), 1);
    uint32_t code = static_cast<unsigned char>(text[0]) & (0xff >> (size + 1));
    for (size_t i = 1; i < size; ++i) code = code << 6 | (text[i] & 0x3f);
    if (code > 0xffff) {
      escaped += fmt::format("\\u{:04x}", 0xd7c0 + (code >> 10));
      code = 0xdc00 | (code & 0x3ff);
    }
    escaped += size == 1 ? std::string(1, text[0]) : fmt::format("\\u{:04x}", code);
    text.remove_prefix(size);
  }
  return escaped;
}

}  // namespace

Needle::Needle(std::string_view name, std::string value, std::string placeholder)
    : name_(name), value_(std::move(value)), placeholder_(std::move(placeholder)) {
  public_size_ = std::ranges::mismatch(value_, placeholder_).in1 - value_.begin();
}

Needle Needle::in_base64(const Needle& plain, size_t bytes_before, bool url_safe) {
  std::string digits(kBase64Digits);
  if (url_safe) digits.replace(62, 2, "-_");
  const auto encode = [&](const std::string& bytes) {
    std::string text = base64_encode(std::string(bytes_before, '\0') + bytes + std::string(3, '\0'));
    for (char& c : text) c = c == '+' ? digits[62] : c == '/' ? digits[63] : c;
    return text;
  };
  const std::string value = encode(plain.value_);
  const std::string placeholder = encode(plain.placeholder_);
  const size_t first_bit = 8 * bytes_before;
  const size_t end_bit = first_bit + 8 * plain.size();
  const size_t first = (first_bit + 5) / 6;
  const size_t end = end_bit / 6;

  Needle needle(plain.name_, value.substr(first, end - first), placeholder.substr(first, end - first));
  const auto edge_at = [&](size_t at, int mask) {
    return Edge{mask, static_cast<int>(digits.find(value[at])) & mask,
                static_cast<int>(digits.find(placeholder[at])) & mask};
  };
  if (first > 0 && value[first - 1] != placeholder[first - 1]) {
    needle.before_ = edge_at(first - 1, 0x3f >> first_bit % 6);
  }
  if (end_bit % 6 != 0) needle.after_ = edge_at(end, 0x3f & ~(0x3f >> end_bit % 6));
  needle.digits_ = std::move(digits);
  return needle;
}

std::vector<Needle> Needle::forms(std::string_view name, std::string_view value,
                                  std::string_view placeholder) {
  const Needle plain(name, std::string(value), std::string(placeholder));
  std::vector<Needle> needles = {plain};
  for (size_t bytes_before = 0; bytes_before < 3; ++bytes_before) {
    needles.push_back(in_base64(plain, bytes_before, false));
    Needle url_safe = in_base64(plain, bytes_before, true);
    if (url_safe.value_ != needles.back().value_) needles.push_back(std::move(url_safe));
  }
  if (std::string escaped = json_ascii(value); escaped != value) {
    std::string padded(placeholder);
    padded.resize(escaped.size(), '0');
    needles.push_back(Needle(name, std::move(escaped), std::move(padded)));
  }
  return needles;
}

std::vector<Needle::Anchor> Needle::anchors() const {
  std::vector<Anchor> anchors;
  const size_t length = std::min(kAnchorSize, digits_.empty() ? size() : size() / 2);
  const auto add = [&](size_t from, std::initializer_list<size_t> offsets) {
    std::vector<std::string> texts = {""};
    for (const char c : value_.substr(from, length)) {
      if (texts.size() * spellings(c).size() > kMaxAnchorSpellings) break;
      for (const std::string& start : std::exchange(texts, {})) {
        for (const std::string& way : spellings(c)) texts.push_back(start + way);
      }
    }
    for (const size_t offset : offsets) {
      for (const std::string& text : texts) anchors.push_back({text, offset});
    }
  };
  add(0, {0});
  // If a line break falls in the first anchor, the second is whole.
  if (!digits_.empty()) add(length, {length + 1, length + 2});
  return anchors;
}

bool Needle::can_start_with(char c) const {
  return c == value_[0] || (!is_plain(value_[0]) && (c == '%' || c == '\\' || c == '+'));
}

// Recurses only where two spellings fit, as `%` and `%25` do.
Match::Kind Needle::walk(std::string_view text, size_t at, size_t index, Match& match,
                         char* rewritten) const {
  for (; index < size(); ++index) {
    if (index == public_size_) match.secret_from = at;
    if (at < text.size() && index > 0 && !digits_.empty()) at += break_size(text, at);
    if (at == text.size()) return Match::partial;

    const char c = value_[index];
    if (text[at] == c && c != '%' && c != '\\') {
      if (rewritten) rewritten[at] = placeholder_[index];
      ++at;
      continue;
    }
    if (is_plain(c)) return Match::none;
    Match::Kind best = Match::none;
    for (const std::string& way : spellings(c)) {
      const std::string_view there = text.substr(at, way.size());
      if (!way.starts_with(there)) continue;
      const size_t next = at + way.size();
      const Match::Kind kind =
          next > text.size() ? Match::partial : walk(text, next, index + 1, match, nullptr);
      if (kind == Match::full && rewritten) {
        walk(text, next, index + 1, match, rewritten);
        if (placeholder_[index] != c) respell(placeholder_[index], way.size(), rewritten + at);
      }
      if (kind == Match::full) return kind;
      best = std::max(best, kind);
    }
    return best;
  }
  match.end = at;
  return Match::full;
}

Match Needle::match(std::string_view text, size_t start, bool is_last) const {
  Match match{.secret_from = text.size()};
  match.kind = walk(text, start, 0, match, nullptr);
  if (match.kind == Match::full && after_.mask != 0 && !is_last) {
    if (match.end + break_size(text, match.end) == text.size()) match.kind = Match::partial;
  }
  if (match.kind == Match::partial && is_last) match.kind = Match::none;
  match.secret_from = std::min(match.secret_from, edge_before(text, start));
  return match;
}

bool Needle::fits(char digit, Edge edge) const {
  const size_t bits = edge.mask == 0 ? std::string_view::npos : digits_.find(digit);
  return bits != std::string_view::npos && (static_cast<int>(bits) & edge.mask) == edge.value;
}

// The place of the digit that would share bits with a match at `start`, or npos.
size_t Needle::edge_before(std::string_view text, size_t start) const {
  if (before_.mask == 0) return std::string_view::npos;
  std::string_view before = text.substr(0, start);
  for (const std::string_view each : kBreaks) {
    if (!before.ends_with(each)) continue;
    before.remove_suffix(each.size());
    // A short line, or one with blanks, is not wrapped base64, so its end need not be held back.
    if (before.size() < kShortestWrappedLine ||
        before.find_first_of(" \n", before.size() - kShortestWrappedLine) != std::string_view::npos)
      return std::string_view::npos;
    break;
  }
  return !before.empty() && fits(before.back(), before_) ? before.size() - 1 : std::string_view::npos;
}

size_t Needle::at_stake(std::string_view text) const {
  const bool break_has_begun = text.ends_with('\r') || text.ends_with('\\');
  return edge_before(text, text.size() - (break_has_begun ? 1 : 0));
}

void Needle::patch(char& digit, Edge edge) const {
  if (fits(digit, edge)) digit = digits_[(digits_.find(digit) & ~edge.mask) | edge.placeholder];
}

void Needle::replace(std::string& text, size_t start) const {
  Match match;
  walk(text, start, 0, match, text.data());
  if (const size_t edge = edge_before(text, start); edge != std::string_view::npos)
    patch(text[edge], before_);
  if (const size_t next = match.end + break_size(text, match.end); next < text.size())
    patch(text[next], after_);
}

}  // namespace escrow::secrets
