#include "secrets/placeholder.h"

#include <algorithm>
#include <vector>

#include "base/base64.h"
#include "base/digest.h"
#include "base/text.h"
#include "secrets/private_key.h"

namespace escrow::secrets {
namespace {

constexpr size_t kChecksumSize = 6;
constexpr size_t kShortestSealed = 2 * kChecksumSize;
constexpr size_t kShortestRun = 8;
constexpr size_t kShortestTokenInLogin = 16;

std::string_view characters(Alphabet alphabet) {
  if (alphabet == Alphabet::hex) return "0123456789abcdef";
  if (alphabet == Alphabet::upper) return "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  return "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
}

bool stays(unsigned char c) {
  return c < ' ' || c == '/' || c == '"' || c == '\\';
}

bool consists_of(std::string_view text, std::string_view set) {
  return !text.empty() && text.find_first_not_of(set) == std::string_view::npos;
}

bool is_uuid(std::string_view value) {
  return value.size() == 36 && std::ranges::count(value, '-') == 4 && value[8] == '-' && value[13] == '-' &&
         value[18] == '-' && value[23] == '-';
}

// The last digit of base64 may have spare bits, which strict decoders want to be zero.
void clear_spare_bits(std::string& digits) {
  const size_t spare = digits.size() * 6 % 8;
  const size_t last = kBase64Digits.find(digits.back());
  if (last < 62) digits.back() = kBase64Digits[last >> spare << spare];
}

}  // namespace

std::string Placeholders::stream(std::string_view purpose, std::string_view seed, size_t count) const {
  const std::string root = sha256({key_, purpose, seed});
  std::string random;
  while (random.size() < count) random += sha256({root, std::to_string(random.size())});
  random.resize(count);
  return random;
}

std::string Placeholders::bytes(std::string_view seed, size_t count) const {
  return stream("bytes", seed, count);
}

void Placeholders::overwrite(std::string& text, size_t start, std::string_view seed,
                             Alphabet alphabet) const {
  const std::string_view choices = characters(alphabet);
  const std::string random = stream(start == 0 ? "value" : "check", seed, text.size() - start);
  for (size_t i = 0; i < random.size(); ++i) {
    if (!stays(text[start + i]))
      text[start + i] = choices[static_cast<unsigned char>(random[i]) % choices.size()];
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

std::string Placeholders::shuffled(std::string_view value, std::string_view choices) const {
  std::string text(value);
  const std::string random = bytes(value, value.size());
  for (size_t i = 0; i < text.size(); ++i) {
    if (choices.find(text[i]) != std::string_view::npos)
      text[i] = choices[static_cast<unsigned char>(random[i]) % choices.size()];
  }
  return text;
}

std::optional<std::string> Placeholders::of_digits(std::string_view value) const {
  if (consists_of(value, "0123456789.-") && !is_uuid(value) && value.find_first_not_of(".-") != value.npos) {
    // JSON and TOML allow no leading zero. A short number must not come out as itself.
    std::string text = shuffled(value, "0123456789");
    char& first = text[text.find_first_not_of(".-")];
    if (first == '0') first = '1';
    if (text == value) first = first == '9' ? '1' : static_cast<char>(first + 1);
    return text;
  }
  if (value.size() < kShortestRun) return std::nullopt;
  for (const std::string_view digits : {"0123456789abcdef", "0123456789ABCDEF"}) {
    if (!consists_of(value, std::string(digits) + '-') || std::ranges::count(value, '-') > 4) continue;
    std::string text = shuffled(value, digits);
    if (is_uuid(value)) {  // its version and variant
      text[14] = value[14];
      text[19] = digits[8 + digits.find(text[19]) % 4];
    }
    return text;
  }
  const std::string_view base32 = characters(Alphabet::upper);
  if (value.size() % 8 == 0 && value.size() > 8 && consists_of(value, base32)) return shuffled(value, base32);
  return std::nullopt;
}

// The header stays. The claims become one string, and the signature is noise.
std::optional<std::string> Placeholders::of_web_token(std::string_view value) const {
  const std::vector<std::string_view> parts = split(value, '.');
  if (parts.size() != 3 || !parts[0].starts_with("eyJ") || !parts[1].starts_with("eyJ")) return std::nullopt;
  const size_t size = parts[1].size() * 3 / 4;
  constexpr size_t kFrameSize = std::string_view(R"({"x":""})").size();
  const auto is_in_token = [](char c) { return is_in(Alphabet::dotted, c); };
  if (size <= kFrameSize || parts[1].size() % 4 == 1 || parts[2].empty() ||
      !std::ranges::all_of(value, is_in_token))
    return std::nullopt;
  const std::string noise = of(value, Alphabet::alnum);
  const std::string claims = base64_encode(R"({"x":")" + noise.substr(0, size - kFrameSize) + R"("})");
  std::string signature = noise.substr(noise.size() - parts[2].size());
  clear_spare_bits(signature);
  return std::string(parts[0]) + '.' + claims.substr(0, parts[1].size()) + '.' + signature;
}

std::optional<std::string> Placeholders::of_base64(std::string_view value) const {
  const std::string_view digits = value.substr(0, value.find_last_not_of('=') + 1);
  const size_t padding = value.size() - digits.size();
  if (value.size() < kShortestRun || !consists_of(digits, std::string(kBase64Digits) + "-_"))
    return std::nullopt;
  if (padding > 2 || (padding > 0 && value.size() % 4 != 0)) return std::nullopt;

  // A private key, or `user:password`. The base64 of neither has a slash to keep in its place.
  if (const std::optional<std::string> text = base64_decode(value); text && value.find('/') == value.npos) {
    std::string shown = *text;
    const size_t colon = text->find(':');
    const auto is_visible = [](char c) { return c > ' ' && c < '\x7f' && c != '?'; };
    if (colon != text->npos && text->size() >= kShortestSealed && std::ranges::all_of(*text, is_visible)) {
      // Each half gets the placeholder that a binding of it has. The user may be a token too.
      const std::string user = text->substr(0, colon);
      const std::string password = text->substr(colon + 1);
      const bool is_name = !password.empty() && user.size() < kShortestTokenInLogin;
      shown = (is_name ? user : of(user)) + ':' + of(password);
    } else if (text->starts_with("-----BEGIN") && std::ranges::count(*text, '-') == 20) {
      replace_private_keys(*text, shown, *this);
    }
    if (shown != *text) return base64_encode(shown).substr(0, value.size());
  }
  // Without padding, only the lengths of keys of 16, 32 and 64 bytes suggest base64.
  if (padding == 0 && digits.size() != 22 && digits.size() != 43 && digits.size() != 86) return std::nullopt;
  std::string text = of(digits, Alphabet::alnum);
  clear_spare_bits(text);
  return text.append(padding, '=');
}

std::string Placeholders::of(std::string_view value) const {
  const TokenFormat* format = format_by_prefix(value);
  if (format != nullptr && value.size() >= format->prefix.size() + kShortestRun)
    return std::string(format->prefix) + of(value.substr(format->prefix.size()), format->alphabet);
  if (version_ == MaskVersion::by_line) return of(value, Alphabet::alnum);

  std::string_view label;
  for (const std::string_view each : {"0x", "base64:", "base64url:", "hex:"}) {
    if (value.starts_with(each) && value.size() >= each.size() + kShortestRun) label = each;
  }
  const std::string_view rest = value.substr(label.size());
  std::optional<std::string> formed = of_digits(rest);
  if (label == "0x" && !formed) return of(value, Alphabet::alnum);
  if (!formed) formed = of_web_token(rest);
  if (!formed) formed = of_base64(rest);
  return std::string(label) + (formed ? *formed : of(rest, Alphabet::alnum));
}

}  // namespace escrow::secrets
