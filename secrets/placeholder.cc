#include "secrets/placeholder.h"

#include <algorithm>

#include "base/digest.h"

namespace escrow::secrets {
namespace {

constexpr size_t kChecksumSize = 6;
constexpr size_t kShortestSealed = 2 * kChecksumSize;
constexpr size_t kShortestRun = 8;

std::string_view characters(Alphabet alphabet) {
  if (alphabet == Alphabet::hex) return "0123456789abcdef";
  if (alphabet == Alphabet::upper) return "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  return "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
}

bool stays(unsigned char c) {
  return c < ' ' || c == '/' || c == '"' || c == '\\';
}

}  // namespace

void Placeholders::overwrite(std::string& text, size_t start, std::string_view seed,
                             Alphabet alphabet) const {
  const std::string_view choices = characters(alphabet);
  const std::string root = sha256({key_, start == 0 ? "value" : "check", seed});
  std::string block;
  for (size_t i = 0; start + i < text.size(); ++i) {
    if (i % kSha256Size == 0) block = sha256({root, std::to_string(i)});
    const auto random = static_cast<unsigned char>(block[i % kSha256Size]);
    if (!stays(text[start + i])) text[start + i] = choices[random % choices.size()];
  }
}

void Placeholders::seal(std::string& text, Alphabet alphabet) const {
  const size_t start = text.size() - kChecksumSize;
  overwrite(text, start, text.substr(0, start), alphabet);
}

std::string Placeholders::of(std::string_view run, Alphabet alphabet) const {
  std::string text(run);
  overwrite(text, 0, run, alphabet);
  if (text.size() >= kShortestSealed) seal(text, alphabet);
  return text;
}

bool Placeholders::made(std::string_view run, Alphabet alphabet) const {
  if (run.size() < kShortestSealed) return false;
  std::string text(run);
  seal(text, alphabet);
  return text == run;
}

std::string Placeholders::of(std::string_view value) const {
  const TokenFormat* format = format_by_prefix(value);
  if (format == nullptr || value.size() < format->prefix.size() + kShortestRun)
    return of(value, Alphabet::alnum);
  return std::string(format->prefix) + of(value.substr(format->prefix.size()), format->alphabet);
}

}  // namespace escrow::secrets
