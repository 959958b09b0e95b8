#pragma once

#include <poll.h>

#include <array>
#include <string>

#include "base/fd.h"
#include "shim/terminal/user_terminal.h"

namespace escrow::terminal {

// Joins the person's terminal to the sandbox's.
//
// When standard input and output are both the terminal, the command gets the keyboard at once. In a pipeline
// another program may want it (`escrow run -- git log | less`), so the command starts in the background of
// its own terminal, and gets the keyboard when it first asks: the kernel tells by stopping it.
class TerminalRelay {
 public:
  // `stream` is a standard stream that is a terminal. Forks.
  explicit TerminalRelay(int stream);

  // Starts relaying to the sandbox's terminal, which gets the size and the settings of the person's.
  void attach(Fd master);

  void want_keyboard() { wanted_ = true; }

  // Takes the keyboard if the command wants it and escrow is the foreground job. Returns whether it has it.
  bool take_keyboard();
  void release_keyboard();
  bool has_keyboard() const { return held_; }

  // Whether `take_keyboard` would now succeed. Nothing signals this, so ask now and then.
  bool keyboard_became_free();

  void copy_size() const;

  // What to wait for, and what to do when it comes.
  std::array<pollfd, 2> interests() const;
  void transfer(const std::array<pollfd, 2>& ready);

  // Shows what the command has written so far.
  void drain();

  // Rings the bell, and has the terminal raise a notification, as soon as the command's output leaves a gap.
  // The line, which holds no control character, is printed too unless the command is drawing on the screen.
  void announce(std::string line);

  // Closes the pty's master, which hangs up the command's terminal.
  void hang_up();
  bool hung_up() const { return !master_; }

 private:
  bool show_output();
  void show_notice();
  void read_keys();
  void take_finished_lines();

  UserTerminal user_;
  Fd master_;
  std::string keys_;    // read, and not yet passed on
  std::string notice_;  // the latest announcement that is not yet shown
  bool wanted_;
  bool held_ = false;
  bool output_ended_ = false;
};

}  // namespace escrow::terminal
