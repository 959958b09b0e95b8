#include "shim/terminal/terminal_relay.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <cstdlib>

#include "base/error.h"

namespace escrow::terminal {
namespace {

using Buffer = std::array<char, 16384>;

// More than a pty holds, so that a background process that never stops writing cannot keep `drain` busy.
constexpr int kMostReadsInDrain = 256;

bool readable_now(int fd) {
  pollfd event = {fd, POLLIN};
  return ::poll(&event, 1, 0) == 1 && event.revents == POLLIN;
}

// Some terminals know both sequences, and would notify twice.
std::string notification(const std::string& line) {
  const char* const name = std::getenv("TERM");
  const bool knows_only_777 =
      std::getenv("VTE_VERSION") || (name && std::string_view(name).starts_with("rxvt"));
  return (knows_only_777 ? "\x1b]777;notify;escrow;" : "\x1b]9;escrow: ") + line + "\x1b\\";
}

}  // namespace

TerminalRelay::TerminalRelay(int stream)
    : user_(stream), wanted_(::isatty(STDIN_FILENO) && ::isatty(STDOUT_FILENO)) {}

void TerminalRelay::attach(Fd master) {
  master_ = std::move(master);
  check(::fcntl(master_.get(), F_SETFL, O_NONBLOCK), "cannot set up the sandbox's terminal");
  copy_size();
  // Otherwise the settings may be those of a line editor or a pager that is using the terminal.
  const termios settings = user_.settings();
  if (user_.in_foreground() && (wanted_ || (settings.c_lflag & ICANON))) {
    check(::tcsetattr(master_.get(), TCSANOW, &settings), "cannot set up the sandbox's terminal");
  }
}

bool TerminalRelay::take_keyboard() {
  held_ = master_ && wanted_ && user_.in_foreground();
  if (held_) {
    copy_size();
    take_finished_lines();
    user_.make_raw(!::isatty(STDOUT_FILENO));
  }
  return held_;
}

void TerminalRelay::release_keyboard() {
  held_ = false;
  user_.restore_settings();
}

bool TerminalRelay::keyboard_became_free() {
  if (held_ || !master_ || !user_.in_foreground()) return false;
  // A program that polls before it reads is never stopped. A line that nobody else reads must be for it.
  if (::isatty(STDIN_FILENO) && (user_.settings().c_lflag & ICANON) && readable_now(user_.fd()))
    wanted_ = true;
  return wanted_;
}

void TerminalRelay::copy_size() const {
  winsize size = {};
  if (::ioctl(user_.fd(), TIOCGWINSZ, &size) == 0) ::ioctl(master_.get(), TIOCSWINSZ, &size);
}

std::array<pollfd, 2> TerminalRelay::interests() const {
  const short master_events = keys_.empty() ? POLLIN : POLLIN | POLLOUT;
  return {{{output_ended_ ? -1 : master_.get(), master_events},
           {held_ && keys_.empty() ? user_.fd() : -1, POLLIN}}};
}

void TerminalRelay::transfer(const std::array<pollfd, 2>& ready) {
  if (ready[0].revents & ~POLLOUT) show_output();
  if (ready[1].revents && held_) read_keys();
  if (!keys_.empty()) {
    const ssize_t count = ::write(master_.get(), keys_.data(), keys_.size());
    if (count >= 0 || errno != EAGAIN) keys_.erase(0, count < 0 ? keys_.size() : count);
  }
}

void TerminalRelay::drain() {
  for (int reads = 0; reads < kMostReadsInDrain && show_output(); ++reads) {
  }
}

void TerminalRelay::hang_up() {
  release_keyboard();
  master_.reset();
}

bool TerminalRelay::show_output() {
  Buffer buffer;
  const ssize_t count = ::read(master_.get(), buffer.data(), buffer.size());
  if (count <= 0) {
    output_ended_ = count == 0 || errno != EAGAIN;
    return false;
  }
  std::string output(buffer.data(), count);
  // Unless it is raw, the person's terminal adds the carriage returns that the sandbox's has added already.
  if ((!held_ || !::isatty(STDOUT_FILENO)) &&
      (user_.settings().c_oflag & (OPOST | ONLCR)) == (OPOST | ONLCR)) {
    for (size_t at = 0; (at = output.find("\r\n", at)) != std::string::npos; ++at) output.erase(at, 1);
  }
  if (!user_.show(output)) hang_up();
  show_notice();
  return true;
}

void TerminalRelay::announce(std::string line) {
  notice_ = std::move(line);
  show_notice();
}

void TerminalRelay::show_notice() {
  if (notice_.empty() || hung_up() || !user_.screen().is_between_sequences()) return;
  const std::string line = std::exchange(notice_, "");
  termios inner = {};
  const bool takes_lines = ::tcgetattr(master_.get(), &inner) == 0 && (inner.c_lflag & ICANON);
  const bool has_room = takes_lines && user_.screen().is_plain() && user_.in_foreground();
  user_.show('\a' + notification(line) + (has_room ? "escrow: " + line + "\r\n" : ""));
}

void TerminalRelay::read_keys() {
  Buffer buffer;
  const ssize_t count = ::read(user_.fd(), buffer.data(), buffer.size());
  if (count > 0) {
    keys_.append(buffer.data(), count);
  } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
    hang_up();
  }
}

// Reads the lines that were typed ahead, before raw mode, which would turn a waiting Ctrl-D into a NUL.
void TerminalRelay::take_finished_lines() {
  const termios settings = user_.settings();
  Buffer buffer;
  while ((settings.c_lflag & ICANON) && keys_.size() < buffer.size() && readable_now(user_.fd())) {
    const ssize_t count = ::read(user_.fd(), buffer.data(), buffer.size());
    if (count < 0) return;
    keys_.append(buffer.data(), count);
    if (count == 0 || buffer[count - 1] != '\n') keys_ += static_cast<char>(settings.c_cc[VEOF]);
  }
}

}  // namespace escrow::terminal
