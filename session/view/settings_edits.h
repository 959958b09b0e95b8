#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/path.h"

// Changes to the copy of a tool's settings that a command sees.
namespace escrow::session {

// `text` without what it says under `keys`: a line with those indented under it, an XML element, or Java's
// -DKEY=VALUE.
std::string without_keys(std::string text, std::span<const std::string> keys);

// `text` with the `line` "KEY=PATH" or "KEY: PATH", unless it has that key. There, a leading ~ is spelt out.
std::string with_pinned_path(std::string text, std::string_view line, const AbsolutePath& home);

}  // namespace escrow::session
