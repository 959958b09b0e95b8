#pragma once

#include <string_view>

// What escrow itself says, on standard error. Any text is made safe for a terminal.
namespace escrow::terminal {

// "escrow: `message`". A failure to write is ignored: there is nowhere left to report it.
void say(std::string_view message);
void warn(std::string_view message);

}  // namespace escrow::terminal
