#pragma once

#include <string_view>
#include <vector>

#include "secrets/settings_text.h"

// Finds credentials in text that has no key path: inside a value, in a comment, or in a file such as YAML or
// netrc that document.h does not read.
namespace escrow::secrets {

// How far an unquoted value reaches when its key starts the text.
enum class Extent { word, line };

// All of `credentials_by_place`, and passwords in DSNs, netrc files and `curl -u`, bearer tokens, and the
// keys of Bundler and RubyGems. In order and apart.
std::vector<Span> find_by_patterns(std::string_view text, Extent extent);

// What is left of a value without its references, such as `${NAME}`. Of `${NAME:-default}`, the default.
std::vector<Span> literal_parts(std::string_view text, Span value);

// Whether a shell would run all of `value` and take its output.
bool is_command(std::string_view value);

}  // namespace escrow::secrets
