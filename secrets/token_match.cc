#include "secrets/token_match.h"

#include <algorithm>
#include <cctype>

namespace escrow::secrets {
namespace {

constexpr size_t kShortestKeyLine = 40;
constexpr size_t kShortestLastLine = 12;
constexpr size_t kLongestPreamble = 160;  // room for Proc-Type and DEK-Info
constexpr size_t kLongestGap = 40;
constexpr size_t kLongestPrivateKey = 32 << 10;

bool is_hex(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return std::isxdigit(c); });
}

// An AWS signature carries its key's id, and replacing that would invalidate it.
bool is_signers_name(std::string_view before) {
  return before.ends_with("Credential=") || before.ends_with("AWSAccessKeyId=") || before.ends_with(" AWS ");
}

// As in documentation: ghp_xxxxxxxx.
bool is_blank(std::string_view run) {
  return run.find_first_not_of("xX0-_./") == std::string_view::npos;
}

// The end of the base64 that starts at `at`, in which JSON may have escaped the slashes.
size_t end_of_base64(std::string_view text, size_t at) {
  while (at < text.size()) {
    if (text.substr(at, 2) == "\\/" || text.substr(at) == "\\") {
      at = std::min(at + 2, text.size());
    } else if (is_in(Alphabet::path, text[at]) || text[at] == '+') {
      ++at;
    } else {
      break;
    }
  }
  return at;
}

}  // namespace

bool ends_between_words(std::string_view before) {
  if (before.ends_with('-')) before.remove_suffix(1);  // a line that a diff removes
  if (before.empty() || !is_in(Alphabet::word, before.back())) return true;
  const auto last = [&](size_t count) {
    return before.substr(before.size() - std::min(count, before.size()));
  };
  return last(2).starts_with('\\') || (last(3).starts_with('%') && is_hex(last(2))) ||
         (last(6).starts_with("\\u") && is_hex(last(4)));
}

Match match_token(const TokenFormat& format, std::string_view text, size_t start, bool is_last) {
  const std::string_view before = text.substr(0, start);
  if (!ends_between_words(before) || (format.name == "aws" && is_signers_name(before))) return {};
  const size_t from = start + format.prefix.size();
  size_t end = from;
  while (end < text.size() && end - from <= format.longest + 1 && is_in(format.alphabet, text[end])) ++end;
  if (end == text.size() && !is_last) return {Match::partial, from};
  if (end > from && text[end - 1] == '.') --end;  // of a sentence

  const std::string_view run = text.substr(from, end - from);
  const bool goes_on = end < text.size() && is_in(Alphabet::alnum, text[end]);
  if (goes_on || run.size() < format.shortest || run.size() > format.longest || is_blank(run)) return {};
  return {Match::full, from, end};
}

Match match_private_key(std::string_view text, size_t after_mark, bool is_last,
                        std::vector<std::string_view>& lines) {
  const size_t lookback = std::min<size_t>(after_mark, 48);
  const std::string_view line = text.substr(after_mark - lookback, lookback);
  const size_t begin = line.rfind("BEGIN ");
  if (begin == std::string_view::npos || line.find("END ", begin) != std::string_view::npos) return {};

  size_t end = after_mark;
  for (size_t at = after_mark; at - after_mark < kLongestPrivateKey;) {
    if (at - end > (lines.empty() ? kLongestPreamble : kLongestGap) || text.substr(at, 5) == "-----") break;
    const size_t run_end = end_of_base64(text, at);
    if (run_end == text.size() && !is_last && run_end - after_mark < kLongestPrivateKey)
      return {Match::partial, after_mark};
    const std::string_view run = text.substr(at, run_end - at);
    if (run.size() >= (lines.empty() ? kShortestKeyLine : kShortestLastLine)) {
      lines.push_back(run);
      end = run_end;
      if (run.size() < kShortestKeyLine) break;
    }
    if (run_end == text.size()) break;
    at = run_end + 1;
    if (text[run_end] == '\\' && text[at] != '\\') ++at;
  }
  return {lines.empty() ? Match::none : Match::full, after_mark, end};
}

}  // namespace escrow::secrets
