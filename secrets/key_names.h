#pragma once

#include <string_view>

// Knows a credential by the name that it is kept under.
namespace escrow::secrets {

enum class Secrecy {
  none,
  if_long,   // SORT_KEY may be one
  token,     // API_KEY is, unless it is a number or a path
  password,  // whatever it looks like
};

Secrecy secrecy_of(std::string_view key);

bool is_credential(Secrecy secrecy, std::string_view value);

// Whether `value` is more than a switch, or a reference to a value that is kept elsewhere.
bool is_literal(std::string_view value);

}  // namespace escrow::secrets
