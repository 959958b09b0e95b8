#pragma once

#include <string>
#include <string_view>

#include "secrets/token_formats.h"

namespace escrow::secrets {

// Makes placeholders from a keyed hash of the value. One has the value's length in every encoding, so a body
// keeps its Content-Length: for that, `/`, `"`, `\` and control characters, which JSON escapes in two bytes,
// stay where they are. A placeholder ends in a keyed checksum, by which it is known again with no table.
class Placeholders {
 public:
  explicit Placeholders(std::string_view key) : key_(key) {}

  // Keeps the prefix of a well-known format.
  std::string of(std::string_view value) const;

  // The same for the secret part of a token alone.
  std::string of(std::string_view run, Alphabet alphabet) const;
  bool made(std::string_view run, Alphabet alphabet) const;

 private:
  // Overwrites `text` from `start` on with what the key makes of `seed`.
  void overwrite(std::string& text, size_t start, std::string_view seed, Alphabet alphabet) const;
  void seal(std::string& text, Alphabet alphabet) const;

  std::string key_;
};

}  // namespace escrow::secrets
