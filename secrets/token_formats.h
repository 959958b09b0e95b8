#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace escrow::secrets {

enum class Alphabet {
  hex,    // lower case
  upper,  // and digits
  alnum,
  word,    // and - _
  dotted,  // and - _ .
  path,    // letters, digits and /
};

bool is_in(Alphabet alphabet, char c);

// A credential that can be known by its look: a public prefix, then a run of characters.
struct TokenFormat {
  std::string_view name;
  std::string_view prefix;
  Alphabet alphabet;
  size_t shortest;  // of the run
  size_t longest;
};

std::span<const TokenFormat> token_formats();

// The format with the longest prefix that `value` starts with, or null.
const TokenFormat* format_by_prefix(std::string_view value);

}  // namespace escrow::secrets
