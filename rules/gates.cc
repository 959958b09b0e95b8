#include "rules/gates.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace escrow::rules {
namespace {

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  char quote = 0;
  bool in_word = false;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    // Text from a web page has no-break spaces, and with one inside a word a rule would forbid nothing.
    if (quote == 0 && text.substr(at).starts_with("\xc2\xa0")) {
      c = ' ';
      ++at;
    }
    if (quote == 0 && trim({&c, 1}).empty()) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) fail_usage("a quotation mark in '{}' is not closed", text);
  return words;
}

std::string_view last_part(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace

CommandRule::CommandRule(bool denies, std::string_view text, std::string_view source)
    : denies_(denies), words_(words_of(text)), name_(trim(text)), source_(source) {
  if (words_.empty() || last_part(words_[0]).empty())
    fail_usage("the rule names no program; write its leading words, as in 'git push'");
}

bool CommandRule::matches(std::string_view path, std::span<const std::string> arguments) const {
  const std::string_view program = last_part(words_[0]);
  if (last_part(path) != program && (arguments.empty() || last_part(arguments[0]) != program)) return false;
  size_t matched = 1;
  for (size_t i = 1; i < arguments.size() && matched < words_.size(); ++i) {
    const std::string& before = arguments[i - 1];
    const bool may_be_value = i > 1 && before.starts_with('-') && before.find('=') == std::string::npos;
    if (arguments[i] == words_[matched]) {
      ++matched;
    } else if (!arguments[i].starts_with('-') && !may_be_value) {
      return false;
    }
  }
  return matched == words_.size();
}

const CommandRule* Gates::rule_for(std::string_view path, std::span<const std::string> arguments) const {
  const CommandRule* found = nullptr;
  for (const CommandRule& rule : commands) {
    if ((!found || rule.denies() > found->denies()) && rule.matches(path, arguments)) found = &rule;
  }
  return found;
}

}  // namespace escrow::rules
