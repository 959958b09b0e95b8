#include "session/view/settings_edits.h"

#include <algorithm>

#include "base/text.h"

namespace escrow::session {
namespace {

// Where `key` starts a line that gives it a value.
size_t line_with_key(std::string_view text, std::string_view key) {
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    const size_t start = text.rfind('\n', at) + 1;
    const std::string_view before = trim(text.substr(start, at - start));
    const size_t sign = text.find_first_not_of(" \t\"", at + key.size());
    if (sign == std::string_view::npos) break;
    const bool starts_line = before.empty() || before == "\xef\xbb\xbf";
    if (starts_line && (text[sign] == '=' || text[sign] == ':')) return at;
  }
  return std::string_view::npos;
}

// The end of the line at `key`, and of the lines indented under it.
size_t end_of_block(std::string_view text, size_t key) {
  const size_t indent = key - (text.rfind('\n', key) + 1);
  size_t end = text.find('\n', key);
  if (!trim(text.substr(key, end - key)).ends_with(':')) return std::min(end, text.size());
  while (end < text.size() && text.find_first_not_of(" \t", end + 1) > end + 1 + indent)
    end = text.find('\n', end + 1);
  return std::min(end, text.size());
}

void erase_between(std::string& text, const std::string& open, std::string_view close) {
  for (size_t at = text.find(open); at != std::string::npos; at = text.find(open, at)) {
    const size_t end = text.find(close, at);
    if (end == std::string::npos) return;
    text.erase(at, end + close.size() - at);
  }
}

}  // namespace

std::string without_keys(std::string text, std::span<const std::string> keys) {
  for (const std::string& key : keys) {
    if (text.find(key) == std::string::npos) continue;
    erase_between(text, '<' + key + '>', "</" + key + '>');
    erase_between(text, "<add key=\"" + key + '"', "/>");
    for (size_t at = 0; (at = text.find("-D" + key + '=')) != std::string::npos;)
      text.erase(at, text.find_first_of(" \t\r\n\"'", at) - at);
    for (size_t at = 0; (at = line_with_key(text, key)) != std::string::npos;)
      text.erase(at, end_of_block(text, at) - at);
  }
  return text;
}

std::string with_pinned_path(std::string text, std::string_view line, const AbsolutePath& home) {
  const std::string_view key = line.substr(0, line.find_first_of("=:"));
  if (trim(text) == "{}") text.clear();  // YAML's empty mapping
  if (line_with_key(text, key) == std::string::npos)
    text.append(text.empty() || text.ends_with('\n') ? "" : "\n").append(line).push_back('\n');
  const size_t value = text.find_first_not_of(" \t=:\"'", line_with_key(text, key) + key.size());
  if (value != std::string::npos && text.compare(value, 2, "~/") == 0) text.replace(value, 1, home.str());
  return text;
}

}  // namespace escrow::session
