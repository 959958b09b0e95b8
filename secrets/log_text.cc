#include "secrets/log_text.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "secrets/credentials.h"
#include "secrets/key_names.h"

namespace escrow::secrets {
namespace {

using namespace std::string_view_literals;

// A NUL separates the arguments of a command, and ends every value.
constexpr std::string_view kEndsOfWord = "\0 \t\r\n\"'`;&|<>)"sv;
constexpr std::string_view kEndsOfParameter = "\0 \t\r\n\"&#"sv;
constexpr std::string_view kEndsOfHeader = "\0\r\n\"'"sv;
constexpr std::string_view kEndsOfAuthority = "\0 \t\r\n\"/?#"sv;
constexpr std::string_view kEndsOfCommand = "\n;&|";

// URL parameters seldom have word breaks, so their names are searched for these substrings.
constexpr std::string_view kTellingPieces[] = {"auth", "code",   "credential", "jwt", "key",    "pass",
                                               "pwd",  "secret", "session",    "sig", "ticket", "token"};

// Flags that take a password in one program, and something harmless in most.
constexpr std::pair<std::string_view, std::string_view> kPasswordFlags[] = {
    {"curl", "-b"},       {"login", "-p"},     {"mariadb", "-p"},   {"mongosh", "-p"}, {"mysql", "-p"},
    {"mysqladmin", "-p"}, {"mysqldump", "-p"}, {"redis-cli", "-a"}, {"sshpass", "-p"}, {"ldapsearch", "-w"},
    {"mongo", "-p"},      {"sqlcmd", "-P"},    {"unzip", "-P"},     {"zip", "-P"}};
constexpr std::string_view kUserFlags[] = {"-u", "-U", "--user", "--proxy-user"};

// Those of curl's short flags that take no value, and so can stand before one that does: `-sSu`.
constexpr std::string_view kCurlSwitches = "0123456BfgGiIjJklLnNOpqRsSvZ";

constexpr size_t kLongestName = 128;
constexpr size_t kShortestToken = 16;

bool is_in_name(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
}

bool has_telling_piece(std::string_view name) {
  const std::string folded = lower(name);
  return std::ranges::any_of(kTellingPieces,
                             [&](std::string_view piece) { return folded.find(piece) != std::string::npos; });
}

class Concealer {
 public:
  explicit Concealer(std::string_view text) : text_(text) {}

  std::string run() && {
    while (at_ < text_.size()) {
      if (is_end_of_command()) program_ = password_flag_ = {};
      if (take("://")) {
        after_scheme();
      } else if (text_[at_] == '%') {
        at_ += std::isxdigit(peek(1)) && std::isxdigit(peek(2)) ? 3 : 1;
      } else if (is_in_name(text_[at_])) {
        name();
      } else {
        ++at_;
      }
    }
    return std::move(result_.append(text_.substr(copied_)));
  }

 private:
  unsigned char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : 0; }

  // An ampersand between a URL's parameters does not end a command.
  bool is_end_of_command() const {
    if (peek() == '&' && is_in_name(peek(1)) && at_ > 0 && text_[at_ - 1] != '&') return false;
    return kEndsOfCommand.find(text_[at_]) != std::string_view::npos;
  }

  bool take(std::string_view expected) {
    if (!text_.substr(at_).starts_with(expected)) return false;
    at_ += expected.size();
    return true;
  }

  size_t next_of(std::string_view ends) const {
    return std::min(text_.find_first_of(ends, at_), text_.size());
  }

  void hide_to(size_t end) {
    if (end > at_) {
      result_.append(text_.substr(copied_, at_ - copied_)).append("...");
      copied_ = end;
    }
    at_ = end;
  }

  // The end of the value that starts here, after a quote if it has one.
  size_t end_of_value(std::string_view ends) {
    const bool is_escaped = peek() == '\\' && peek(1) == '"';
    if (is_escaped) ++at_;
    const char quote = static_cast<char>(peek());
    if (quote != '"' && quote != '\'') return next_of(ends);
    size_t end = ++at_;
    while (end < text_.size() && text_[end] != quote && text_[end] != '\0') {
      if (text_[end] == '\\' && end + 1 < text_.size() && text_[end + 1] == '"') {
        if (is_escaped) break;
        ++end;
      }
      ++end;
    }
    return end;
  }

  // Enough of that value to judge it by, without moving on.
  std::string_view start_of_value(std::string_view ends) const {
    Concealer ahead(text_.substr(at_, kLongestName));
    const size_t end = ahead.end_of_value(ends);
    return ahead.text_.substr(ahead.at_, end - ahead.at_);
  }

  void after_scheme() {
    const std::string_view authority = text_.substr(at_, next_of(kEndsOfAuthority) - at_);
    const size_t mark = authority.rfind('@');
    if (mark == std::string_view::npos) return;
    const size_t end = at_ + mark;
    // A user name this long is taken for a token.
    const size_t user = std::min(authority.find(':'), mark);
    if (user < kShortestToken) at_ += std::min(user + 1, mark);
    hide_to(end);
  }

  // Whether the argument that starts there follows `-c`, `-lc` or the like.
  bool is_script(size_t start) const {
    const std::string_view before = text_.substr(0, start - 1);
    const std::string_view previous = before.substr(before.rfind('\0') + 1);
    return previous.starts_with('-') && !previous.starts_with("--") && previous.ends_with('c');
  }

  void name() {
    const size_t start = at_;
    while (is_in_name(peek())) ++at_;
    const std::string_view name = text_.substr(start, std::min(at_ - start, kLongestName));
    const char before = start > 0 ? text_[start - 1] : '\0';
    // In a whole argument, spaces and punctuation are part of the value.
    const std::string_view ends = before == '\0' && start > 0 && !is_script(start) ? "\0"sv : kEndsOfWord;

    if (!password_flag_.empty() && name.starts_with(password_flag_) && name != password_flag_) {
      at_ = start + password_flag_.size();
      return hide_to(end_of_value(ends));
    }
    if (program_ == "curl" && name.starts_with('-') && !name.starts_with("--"))
      return curl_flags(start, name, ends);
    if (name.starts_with('-')) return flag(name, ends);
    if (before == '[' && peek() == ']') ++at_;
    if (take("%3D") || take("%3d")) {
      if (has_telling_piece(name)) hide_to(next_of(kEndsOfParameter));
    } else if (take("=")) {
      assignment(name, "?&;#["sv.find(before) != std::string_view::npos, ends);
    } else if (take("\":") || take("\\\":") || take("':")) {
      while (peek() == ' ') ++at_;
      const bool is_nested = peek() == '{' || peek() == '[';
      if (!is_nested && secrecy_of(name) != Secrecy::none) hide_value(name, "\0,} \n"sv);
    } else if (peek() == ':' && peek(1) != '/' && peek(1) != ':' && before != '/') {
      ++at_;
      while (peek() == ' ') ++at_;
      header(name);
    } else {
      word(name);
    }
  }

  void assignment(std::string_view name, bool is_parameter, std::string_view ends) {
    if (is_parameter && has_telling_piece(name)) {
      const size_t end = end_of_value(kEndsOfParameter);
      hide_to(end > at_ && text_[end - 1] == '\'' ? end - 1 : end);
    } else if (secrecy_of(name) != Secrecy::none) {
      hide_value(name, ends);
    }
  }

  // "auth: fix the login" is a commit's subject, and "auth.example.com: not found" an error.
  void header(std::string_view name) {
    const std::string folded = lower(name);
    const Secrecy secrecy = secrecy_of(name);
    if (secrecy == Secrecy::password || folded.ends_with("authorization") || folded.ends_with("cookie")) {
      hide_value(name, kEndsOfHeader);
    } else if (secrecy == Secrecy::token && name.find_first_of("-_") != std::string_view::npos) {
      hide_value(name, kEndsOfWord);
    } else if (secrecy != Secrecy::none) {
      hide_if_token();
    }
  }

  // Short flags may be joined to each other, and the last to its value.
  void curl_flags(size_t start, std::string_view name, std::string_view ends) {
    const size_t last = name.find_first_not_of(kCurlSwitches, 1);
    if (last == std::string_view::npos) return;
    at_ = start + last + 1;
    const char letter = name[last];
    if (letter != 'u' && letter != 'U' && letter != 'b') return;
    if ((peek() == ' ' || peek() == '\0') && !start_of_next_word(ends)) return;
    letter == 'b' ? hide_to(end_of_value(ends)) : user_and_password(ends);
  }

  void flag(std::string_view name, std::string_view ends) {
    const bool is_user = std::ranges::count(kUserFlags, name) > 0;
    const bool tells = secrecy_of(name) != Secrecy::none || name.ends_with("-bearer");
    if (!is_user && name != password_flag_ && !tells) return;
    if (!take("=") && !start_of_next_word(ends)) return;
    if (!is_user) return name == password_flag_ ? hide_to(end_of_value(ends)) : hide_value(name, ends);
    user_and_password(ends);
  }

  void user_and_password(std::string_view ends) {
    const std::string_view value = start_of_value(ends);
    const size_t colon = value.find(':');
    if (colon == std::string_view::npos || value.substr(colon).starts_with("://")) return;
    const size_t end = end_of_value(ends);
    if (colon < kShortestToken) at_ = static_cast<size_t>(value.data() - text_.data()) + colon + 1;
    hide_to(end);
  }

  void word(std::string_view name) {
    for (const auto& [program, flag] : kPasswordFlags) {
      const bool is_in_url = program_ == "curl" && name == "login";
      if (name != program || is_in_url) continue;
      program_ = program;
      password_flag_ = flag;
    }
    if (at_ == text_.size() || (peek() != ' ' && peek() != '\0')) return;  // as in every part of a path
    // As in `npm config set _authToken VALUE`, but not in "fix the token parser".
    const bool tells = name == "Bearer" || name == "Basic" || secrecy_of(name) >= Secrecy::token;
    std::string_view ends = kEndsOfWord;
    if (tells && start_of_next_word(ends)) hide_if_token();
  }

  void hide_if_token() {
    if (is_credential(Secrecy::if_long, start_of_value(kEndsOfWord))) hide_to(end_of_value(kEndsOfWord));
  }

  // Whether a next word exists and is not a flag.
  bool start_of_next_word(std::string_view& ends) {
    if (peek() != ' ' && peek() != '\0') return false;
    ends = take("\0"sv) ? "\0"sv : kEndsOfWord;
    while (peek() == ' ') ++at_;
    return at_ < text_.size() && peek() != '-';
  }

  void hide_value(std::string_view name, std::string_view ends) {
    const std::string_view value = start_of_value(ends);
    if (is_literal(value) && (secrecy_of(name) != Secrecy::if_long || value.size() >= kShortestToken)) {
      hide_to(end_of_value(ends));
    }
  }

  std::string_view text_;
  size_t at_ = 0;
  size_t copied_ = 0;  // the text before this is in `result_` already
  std::string result_;
  std::string_view program_;  // of the command that is being read, if it has a `password_flag_`
  std::string_view password_flag_;
};

}  // namespace

std::string without_placed_credentials(std::string_view text) {
  return Concealer(text).run();
}

std::string fit_for_log(const Credentials& credentials, std::string_view text) {
  return without_placed_credentials(credentials.redact(text));
}

std::vector<std::string> without_placed_credentials(std::span<const std::string> arguments) {
  std::string joined;
  for (const std::string& argument : arguments) joined.append(1, '\0').append(argument);
  const std::string concealed = without_placed_credentials(joined);
  const std::vector<std::string_view> pieces = split(concealed, '\0');
  return {pieces.begin() + 1, pieces.end()};
}

std::vector<std::string> fit_for_log(const Credentials& credentials, std::span<const std::string> arguments) {
  std::vector<std::string> redacted;
  redacted.reserve(arguments.size());
  for (const std::string& argument : arguments) redacted.push_back(credentials.redact(argument));
  return without_placed_credentials(redacted);
}

}  // namespace escrow::secrets
