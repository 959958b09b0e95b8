#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "secrets/mask_version.h"
#include "secrets/token_formats.h"

namespace escrow::secrets {

// Makes placeholders from a keyed hash of the value. One has the value's length in every encoding, so a body
// keeps its Content-Length: for that, `/`, `"`, `\` and control characters, which JSON escapes in two bytes,
// stay where they are. A token's placeholder ends in a keyed checksum, so it is recognised without a table.
class Placeholders {
 public:
  explicit Placeholders(std::string_view key, MaskVersion version = MaskVersion::by_syntax)
      : key_(key), version_(version) {}

  // Keeps the prefix of a well-known format, and the form of a number, hex, base32, base64, a UUID or a JSON
  // web token.
  std::string of(std::string_view value) const;

  // The same for the secret part of a token alone.
  std::string of(std::string_view run, Alphabet alphabet) const;
  bool made(std::string_view run, Alphabet alphabet) const;

  // Pseudo-random bytes that depend on the key and on `seed`.
  std::string bytes(std::string_view seed, size_t count) const;

  MaskVersion version() const { return version_; }

 private:
  std::string stream(std::string_view purpose, std::string_view seed, size_t count) const;

  // Overwrites `text` from `start` on with characters derived from `seed`.
  void overwrite(std::string& text, size_t start, std::string_view seed, Alphabet alphabet) const;
  void seal(std::string& text, Alphabet alphabet) const;

  // `value` with each of its characters that is among `choices` replaced by one of them.
  std::string shuffled(std::string_view value, std::string_view choices) const;

  // Each gives nothing for a value of another form.
  std::optional<std::string> of_digits(std::string_view value) const;
  std::optional<std::string> of_web_token(std::string_view value) const;
  std::optional<std::string> of_base64(std::string_view value) const;

  std::string key_;
  MaskVersion version_;
};

}  // namespace escrow::secrets
