#include "review/git_config.h"

#include <cctype>

#include "base/text.h"

namespace escrow::review {
namespace {

// Takes characters up to and including `end`, or to the end of the line, as git unquotes them.
std::string take_until(std::string_view& text, char end) {
  std::string taken;
  bool quoted = false;
  bool comment = false;
  while (!text.empty()) {
    const char c = text.front();
    text.remove_prefix(1);
    if (c == '\n' || (c == end && !quoted && !comment)) break;
    comment = comment || (!quoted && (c == '#' || c == ';'));
    if (comment) continue;
    if (c == '"') {
      quoted = !quoted;
    } else if (c == '\\' && !text.empty()) {
      if (text.starts_with("\r\n")) text.remove_prefix(1);
      if (text.front() != '\n') taken += text.front();
      text.remove_prefix(1);
    } else {
      taken += end == ']' && !quoted && std::isspace(static_cast<unsigned char>(c)) != 0 ? '.' : c;
    }
  }
  return taken;
}

}  // namespace

std::set<std::pair<std::string, std::string>> parse_git_config(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::set<std::pair<std::string, std::string>> settings;
  std::string section;
  while (!(text = trim(text)).empty()) {
    if (text.front() == '[') {
      text.remove_prefix(1);
      section = lower(take_until(text, ']'));
      continue;
    }
    const std::string line = take_until(text, '\n');
    const size_t equals = line.find('=');
    const std::string_view key = trim(std::string_view(line).substr(0, equals));
    if (!key.empty())
      settings.emplace(section + '.' + lower(key),
                       equals == std::string::npos ? "true" : trim(line.substr(equals + 1)));
  }
  return settings;
}

}  // namespace escrow::review
