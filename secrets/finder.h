#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "secrets/document.h"

// Finds the credentials in a settings file by its syntax, and says where a value stands.
namespace escrow::secrets {

// Those known by their key or their surroundings, in order and apart. Tokens of well-known formats and
// private keys are `Filter`'s to find.
std::vector<Span> find_credentials(std::string_view text);

// The same in one value that has no quotes or escapes.
std::vector<Span> find_credentials_in_value(std::string_view key, std::string_view value);

// NAME -> the first credential in its value, for a dotenv file.
std::map<std::string, std::string> credentials_by_name(std::string_view text);

// For each span, in ascending order: its key path, and the keys and hosts around it in its own value.
// Reformatting the file changes neither.
std::vector<std::string> key_paths_of(std::string_view text, Syntax syntax, const std::vector<Span>& spans);

}  // namespace escrow::secrets
