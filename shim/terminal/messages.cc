#include "shim/terminal/messages.h"

#include <unistd.h>

#include "base/text.h"
#include "shim/terminal/pipe_relay.h"

namespace escrow::terminal {

void say(std::string_view message) {
  write_through(STDERR_FILENO, "escrow: " + printable(message) + '\n');
}

void warn(std::string_view message) {
  say("warning: " + std::string(message));
}

}  // namespace escrow::terminal
