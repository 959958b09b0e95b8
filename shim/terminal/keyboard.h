#pragma once

#include <optional>

#include "shim/terminal/user_terminal.h"

namespace escrow::terminal {

// Single keys from standard input, which may be a terminal or a pipe.
class Keyboard {
 public:
  static constexpr char kEnd = '\x04';        // Ctrl-D, or the end of a pipe
  static constexpr char kInterrupt = '\x03';  // Ctrl-C, or a terminal that has hung up

  // Drops what was typed before.
  Keyboard();

  // Call it before showing a question, so that an early key is not echoed.
  void listen();

  // Passes over white space. Of escape sequences, up and left count as 'k'; the rest are dropped whole,
  // since a terminal's report may end in any letter.
  char next();

  // Gives the terminal its settings back until the next `listen`, for an editor, a pager or a commit.
  void release();

 private:
  std::optional<UserTerminal> terminal_;
};

}  // namespace escrow::terminal
