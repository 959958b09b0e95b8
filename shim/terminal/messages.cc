#include "shim/console/messages.h"

#include <unistd.h>

#include "base/text.h"
#include "shim/relay/pipe_relay.h"

namespace escrow::console {

void say(std::string_view message) {
  relay::write_through(STDERR_FILENO, "escrow: " + printable(message) + '\n');
}

void warn(std::string_view message) {
  say("warning: " + std::string(message));
}

}  // namespace escrow::console
