#include "secrets/settings_text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>

#include "base/text.h"
#include "secrets/key_names.h"
#include "secrets/token_match.h"

namespace escrow::secrets {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view kQuotes = "\"'`";
constexpr std::string_view kBlanks = " \t\r";
constexpr size_t kLongestKey = 256;
constexpr size_t kLongestContext = 4096;  // of a line, on either side of a position
constexpr size_t kShortestTokenAsUser = 20;
constexpr size_t kShortestUnmistakable = 6;
constexpr size_t kShortestWebhook = 8;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kInWord = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::string_view kAfterUrl = " \t\r\n\"'`\\";

// The path of such a URL is a credential.
constexpr auto kWebhooks = std::to_array<std::string_view>(
    {"hooks.slack.com/services/", "hooks.slack.com/triggers/", "hooks.slack.com/workflows/",
     "discord.com/api/webhooks/", "discordapp.com/api/webhooks/"});

bool is_one_of(std::string_view set, char c) {
  return set.find(c) != npos;
}

// The key before the `=` or `:` at `separator`. npm's start with the registry: `//host/:_authToken`.
Span key_before(std::string_view text, size_t separator) {
  size_t end = separator;
  while (end > 0 && is_one_of(" \t", text[end - 1])) --end;
  if (end > 0 && is_one_of(kQuotes, text[end - 1])) --end;
  const std::string_view others = text[separator] == '=' ? "_.-/:@" : "_.-/";
  size_t start = end;
  while (start > 0 && end - start < kLongestKey &&
         (std::isalnum(static_cast<unsigned char>(text[start - 1])) || is_one_of(others, text[start - 1]))) {
    --start;
  }
  return {start, end};
}

// Whether nothing but indentation, a comment's mark or `export` stands before the key.
bool starts_line(std::string_view text, size_t key) {
  const size_t from = key - std::min(key, kLongestKey);
  std::string_view before = text.substr(from, key - from);
  before.remove_prefix(before.rfind('\n') + 1);
  if (before.starts_with(kByteOrderMark)) before.remove_prefix(kByteOrderMark.size());
  before = trim(before.substr(skip(before, 0, " \t#;-\"'")));
  return before.empty() || before == "export";
}

std::optional<Span> quoted_value(std::string_view text, size_t quote) {
  for (size_t at = quote + 1; at < text.size(); ++at) {
    if (text[at] == text[quote]) return Span{quote + 1, at};
    if (text[at] == '\\' && text[quote] == '"') ++at;
  }
  return std::nullopt;
}

Span bare_value(std::string_view text, size_t start, bool to_end_of_line) {
  size_t end = start;
  while (end < text.size() && text[end] != '\n') {
    const bool is_comment = text[end] == '#' && is_one_of(kBlanks, text[end - 1]);
    if (to_end_of_line ? is_comment : is_one_of(" \t\r\"'`&;,}\\", text[end])) break;
    ++end;
  }
  while (end > start && is_one_of(kBlanks, text[end - 1])) --end;
  // What closes a rule such as "Bash(TOKEN=x make:*)" is no part of the value.
  const std::string_view value = text.substr(start, end - start);
  if (!to_end_of_line && value.ends_with(')') && value.find('(') == npos)
    end -= value.ends_with(":*)") ? 3 : 1;
  return {start, end};
}

Span value_after(std::string_view text, size_t separator, bool to_end_of_line) {
  const size_t start = skip(text, separator + 1, " \t");
  if (start < text.size() && is_one_of(kQuotes, text[start])) {
    if (const std::optional<Span> value = quoted_value(text, start))
      return {std::min(after_scheme(text, value->start), value->end), value->end};
  }
  // In JSON, what has no quotes is no text.
  const bool is_json = text[separator] == ':' && separator > 0 && text[separator - 1] == '"';
  return bare_value(text, after_scheme(text, start), to_end_of_line && !is_json);
}

// A string may hold a key together with its value, as in a list of headers.
Span value_of(std::string_view text, Span key, size_t separator) {
  Span value = value_after(text, separator, starts_line(text, key.start));
  if (key.start > 0 && is_one_of(kQuotes, text[key.start - 1]) && key.end == separator) {
    const std::optional<Span> whole = quoted_value(text.substr(0, value.end), key.start - 1);
    if (whole && whole->end >= value.start) value.end = whole->end;
  }
  return value;
}

// As in "npm run secret:scan".
bool is_name_with_colon(std::string_view text, Span key, Span value) {
  return text[key.end] == ':' && value.start == key.end + 1 && key.start > 0 && text[key.start - 1] == ' ' &&
         !starts_line(text, key.start) && value.of(text).find_first_of(kDigits) == npos;
}

// The lines of a YAML block, which are those indented further than its key.
void add_block(std::string_view text, size_t key, std::vector<Span>& found) {
  const size_t depth = key - (text.substr(0, key).rfind('\n') + 1);
  for (size_t line = end_of_line(text, key) + 1; line < text.size(); line = end_of_line(text, line) + 1) {
    const Span value = bare_value(text, skip(text, line, kBlanks), true);
    if (value.start == value.end) continue;
    if (value.start - line <= depth) return;
    if (!value.of(text).starts_with("-----")) found.push_back(value);
  }
}

Span url_at(std::string_view text, size_t separator) {
  const size_t start = separator + 3;
  const std::string_view rest = text.substr(start, kLongestContext);
  return {start, start + std::min(rest.find_first_of(kAfterUrl), rest.size())};
}

// What stands between `://` at `separator` and the path.
Span authority_at(std::string_view text, size_t separator) {
  const Span url = url_at(text, separator);
  const std::string_view written = url.of(text);
  size_t end = std::min(written.find('/'), written.size());
  // A colon with no port after it starts a password, in which a slash may have been left unescaped.
  const std::string_view first = written.substr(0, end);
  const size_t colon = first.find(':');
  const size_t at = written.find('@');
  if (colon != npos && at != npos && at > end && first.find_first_of("[{$") > colon + 1 &&
      !parse_number(first.substr(colon + 1))) {
    end = std::min(written.find('/', at), written.size());
  }
  return {url.start, url.start + end};
}

std::optional<Span> webhook_at(std::string_view text, size_t separator) {
  const Span url = url_at(text, separator);
  for (const std::string_view prefix : kWebhooks) {
    if (!url.of(text).starts_with(prefix)) continue;
    Span rest = {url.start + prefix.size(), url.start + prefix.size()};
    while (rest.end < url.end && (text[rest.end] == '/' || is_one_of(kInWord, text[rest.end]))) ++rest.end;
    if (rest.end - rest.start >= kShortestWebhook) return rest;
  }
  return std::nullopt;
}

// JSON web tokens, except under a key with "public" in its name.
void add_web_tokens(std::string_view text, std::vector<Span>& found) {
  for (size_t start = text.find("eyJ"), end = 0; start != npos; start = text.find("eyJ", end)) {
    end = skip(text, start, kInWord);
    if (!ends_between_words(text.substr(0, start)) || !text.substr(end).starts_with(".eyJ")) continue;
    end = skip(text, end + 1, kInWord);
    if (!text.substr(end).starts_with('.')) continue;
    end = skip(text, end + 1, kInWord);
    const size_t separator = text.substr(0, start).find_last_not_of(" \t\"'");
    if (separator == npos || lower(key_before(text, separator).of(text)).find("public") == npos)
      found.push_back({start, end});
  }
}

// The word after an option such as --api-key, in a command or in a list of arguments.
void add_arguments(std::string_view text, std::vector<Span>& found) {
  for (size_t start = text.find("--"), end = 0; start != npos; start = text.find("--", end)) {
    end = skip(text, start, kInWord);
    const std::string_view option = text.substr(start, end - start);
    if (end == text.size() || start == 0 || option.starts_with("--no-")) continue;
    if (secrecy_of(option) == Secrecy::none) continue;
    const bool in_list = is_one_of(kQuotes, text[end]) && text[start - 1] == text[end];
    const size_t next = in_list ? skip(text, end + 1, ", \t\r\n") : skip(text, end, " ");
    if (next == end || next == text.size() || (in_list && !is_one_of(kQuotes, text[next]))) continue;
    const Span value = value_after(text, next - 1, false);
    if (secrecy_of_argument(option, value.of(text)) != Secrecy::none) found.push_back(value);
  }
}

std::optional<Span> password_in(std::string_view text, Span authority) {
  const size_t at = authority.of(text).rfind('@');
  if (at == npos) return std::nullopt;
  const std::string_view user = authority.of(text).substr(0, at);
  const size_t colon = user.find(':');
  // Some hosts take a token in the place of the user.
  const bool all = std::min(colon, user.size()) >= kShortestTokenAsUser && user.find('@') == npos;
  if (colon == npos && !all) return std::nullopt;
  const Span password = {authority.start + (all ? 0 : colon + 1), authority.start + at};
  return is_literal(password.of(text)) ? std::optional(password) : std::nullopt;
}

// The first and the last key of a piece of a line, with a line feed after each.
std::string keys_in(std::string_view text) {
  std::string first;
  std::string last;
  for (size_t at = text.find_first_of("=:"); at != npos; at = text.find_first_of("=:", at + 1)) {
    const std::string_view key = key_before(text, at).of(text);
    if (!key.empty()) (first.empty() ? first : last) = std::string(key) + '\n';
  }
  return first + last;
}

std::string hosts_in(std::string_view line) {
  std::string hosts;
  for (size_t at = line.find("://"); at != npos; at = line.find("://", at + 1)) {
    // Parsers disagree about where a host ends in odd URLs, so all up to the path must stay as it is.
    const size_t last_at = line.substr(0, url_at(line, at).end).rfind('@');
    const size_t host = last_at == npos ? at + 3 : std::max(at + 3, last_at);
    const size_t end = std::min(line.find_first_of("/ \t\r", host), line.size());
    hosts += lower(line.substr(at, end - at));
  }
  return hosts;
}

std::vector<Span> values_and_urls(std::string_view text) {
  std::vector<Span> found;
  for (size_t at = text.find_first_of("=:"); at != npos; at = text.find_first_of("=:", at + 1)) {
    const Span key = key_before(text, at);
    if (text.substr(at).starts_with("://")) {
      const Span authority = authority_at(text, at);
      if (const std::optional<Span> password = password_in(text, authority)) found.push_back(*password);
      if (const std::optional<Span> webhook = webhook_at(text, at)) found.push_back(*webhook);
      at = authority.end - 1;
    } else if (const Secrecy secrecy = secrecy_of(key.of(text)); secrecy != Secrecy::none) {
      const Span value = value_of(text, key, at);
      const std::string_view written = value.of(text);
      if (text[at] == ':' && !written.empty() && written.find_first_not_of("|>+-") == npos) {
        add_block(text, key.start, found);
      } else if (is_credential(secrecy, written) && !is_name_with_colon(text, key, value) &&
                 (text[at] == '=' || is_one_of(kQuotes, text[value.start - 1]) ||
                  !is_one_of("{[", written[0]))) {
        found.push_back(value);
      }
      if (!found.empty()) at = std::max(at, found.back().end - 1);
    }
  }
  return found;
}

}  // namespace

std::vector<Span> merged(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::start);
  std::vector<Span> apart;
  for (const Span& span : spans) {
    if (apart.empty() || apart.back().end <= span.start) apart.push_back(span);
    apart.back().end = std::max(apart.back().end, span.end);
  }
  return apart;
}

size_t end_of_line(std::string_view text, size_t at) {
  return std::min(text.find('\n', at), text.size());
}

size_t skip(std::string_view text, size_t at, std::string_view set) {
  return std::min(text.find_first_not_of(set, at), text.size());
}

size_t after_scheme(std::string_view text, size_t start) {
  for (const std::string_view scheme : {"basic ", "bearer ", "token "}) {
    if (equal_ignoring_case(text.substr(start, scheme.size()), scheme)) return start + scheme.size();
  }
  return start;
}

std::vector<Span> credentials_by_place(std::string_view text) {
  std::vector<Span> all = values_and_urls(text);
  add_web_tokens(text, all);
  add_arguments(text, all);
  return merged(std::move(all));
}

std::vector<std::string> places_of(std::string_view text, const std::vector<Span>& spans) {
  std::vector<std::string> places;
  std::string section;
  std::vector<std::pair<size_t, std::string>> parents;  // indentation and keys
  std::string previous;                                 // for a value that goes on over several lines
  for (size_t start = 0; places.size() < spans.size() && start <= text.size();) {
    const size_t end = end_of_line(text, start);
    const std::string_view line = text.substr(start, end - start);
    const size_t depth = skip(line, 0, kBlanks);
    const std::string keys = keys_in(line.substr(0, kLongestContext));
    if (line.substr(depth).starts_with('[') && trim(line).ends_with(']')) section = trim(line);
    while (!keys.empty() && !parents.empty() && parents.back().first >= depth) parents.pop_back();

    while (places.size() < spans.size() && spans[places.size()].start <= end) {
      const Span span = spans[places.size()];
      const size_t at = span.start - start;
      const size_t from = at - std::min(at, kLongestContext);
      std::string& place = places.emplace_back(section + '\n');
      for (const auto& [indentation, parent] : parents) place += parent;
      const std::string own = keys_in(line.substr(from, at - from));
      place += (own.empty() ? previous : own) + hosts_in(line.substr(from, 2 * kLongestContext));
      // A short placeholder can also occur in its line by chance, so its place includes the sign before it.
      const size_t sign = text.substr(0, span.start).find_last_not_of(" \t\"'`");
      if (span.size() < kShortestUnmistakable && sign != npos) place += text[sign];
    }
    const std::string_view trimmed = trim(line);
    if (!keys.empty()) previous = keys;
    if (!keys.empty() && is_one_of(":{[|>", trimmed.back())) parents.emplace_back(depth, keys);
    start = end + 1;
  }
  return places;
}

}  // namespace escrow::secrets
