#include "shim/terminal/keyboard.h"

#include <poll.h>

#include <cctype>
#include <csignal>
#include <string>

#include "base/error.h"

namespace escrow::terminal {
namespace {

constexpr int kSequenceGapMs = 50;

bool read_byte(char& byte) {
  return uninterrupted([&] { return ::read(STDIN_FILENO, &byte, 1); }) == 1;
}

std::string rest_of_sequence() {
  std::string rest;
  pollfd input = {STDIN_FILENO, POLLIN, 0};
  for (char byte = 0; ::poll(&input, 1, kSequenceGapMs) > 0 && read_byte(byte);) {
    rest += byte;
    if (byte == Keyboard::kInterrupt) break;
  }
  return rest;
}

}  // namespace

Keyboard::Keyboard() {
  if (!::isatty(STDIN_FILENO)) return;
  terminal_.emplace(STDIN_FILENO);
  ::tcflush(STDIN_FILENO, TCIFLUSH);
}

void Keyboard::listen() {
  if (terminal_) terminal_->make_raw(true);
}

char Keyboard::next() {
  for (char key = 0; read_byte(key);) {
    if (key == '\x1b') {
      const std::string rest = rest_of_sequence();
      if (rest.ends_with(kInterrupt)) return kInterrupt;
      if (rest == "[A" || rest == "[D" || rest == "OA" || rest == "OD") return 'k';
    } else if (key == '\x1a' && terminal_) {
      release();
      ::kill(0, SIGTSTP);
      listen();
    } else if (std::isspace(static_cast<unsigned char>(key)) == 0) {
      return key;
    }
  }
  return terminal_ ? kInterrupt : kEnd;
}

void Keyboard::release() {
  if (terminal_) terminal_->restore_settings();
}

}  // namespace escrow::terminal
