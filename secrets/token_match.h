#pragma once

#include <string_view>
#include <vector>

#include "secrets/needle.h"
#include "secrets/token_formats.h"

// Recognises credentials by their look. `is_last`: no more text will follow.
namespace escrow::secrets {

// Whether `before` ends at a word boundary, such as a blank, `\n` or `%20`.
bool ends_between_words(std::string_view before);

// The format's prefix stands at `start`. A token must be a whole word, which rules out chance
// matches inside base64.
Match match_token(const TokenFormat& format, std::string_view text, size_t start, bool is_last);

// The line that may open a private key in PEM ends at `after_mark`. The lines of the key may be escaped,
// quoted or numbered, as when an agent reads a file; `lines` gets each of them.
Match match_private_key(std::string_view text, size_t after_mark, bool is_last,
                        std::vector<std::string_view>& lines);

}  // namespace escrow::secrets
