#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace escrow {

inline constexpr std::string_view kBase64Digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::string base64_encode(std::string_view bytes);

// The padding may be missing. Nothing for any other character.
std::optional<std::string> base64_decode(std::string_view text);

}  // namespace escrow
