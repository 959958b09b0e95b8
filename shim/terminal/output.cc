#include "shim/terminal/output.h"

#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

#include "base/handle.h"
#include "base/pipe.h"
#include "base/text.h"
#include "session/places.h"
#include "shim/terminal/pipe_relay.h"

namespace escrow::terminal {
namespace {

constexpr size_t kBufferSize = 1 << 16;

// In the order of `Style`.
constexpr auto kStyleCodes =
    std::to_array<std::string_view>({"", "1", "2", "31", "32", "33", "36", "35", "7;31", "7;32"});

bool is_dumb_terminal() {
  return session::variable("TERM").value_or("dumb") == "dumb";
}

// A shell's command; empty for no pager.
std::string pager_command() {
  for (const char* name : {"ESCROW_PAGER", "PAGER"}) {
    if (const char* const command = std::getenv(name)) return std::string(trim(command));
  }
  return is_dumb_terminal() ? "" : "if command -v less >/dev/null; then exec less; else exec cat; fi";
}

}  // namespace

Output::Output(const Options& options)
    : stream_(options.stream),
      terminal_(::isatty(stream_)),
      colour_(options.colour.value_or(terminal_ && !is_dumb_terminal() && !session::variable("NO_COLOR"))) {
  if (options.paged && terminal_) start_pager();
}

Output::~Output() {
  write_through(stream_, buffer_);
  if (pager_ < 0) return;
  to_pager_.reset();
  uninterrupted([&] { return ::waitpid(pager_, nullptr, 0); });
  std::signal(SIGINT, on_interrupt_);
}

std::string Output::styled(Style style, std::string_view text) const {
  return painted(style, printable(text));
}

std::string Output::painted(Style style, std::string_view text) const {
  if (!colour_ || style == Style::plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[m", kStyleCodes.at(static_cast<size_t>(style)), text);
}

void Output::line(std::string_view text) {
  buffer_ += text;
  write("\n");
}

void Output::write(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= kBufferSize) flush();
}

void Output::flush() {
  const int code = write_through(stream_, buffer_);
  buffer_.clear();
  if (code == EPIPE) throw ReaderGone();
  if (code != 0) throw system_failure(code, "cannot write the output");
}

void Output::start_pager() {
  const std::string command = pager_command();
  if (command.empty()) return;
  // As git sets it: quit if it fits on the screen, pass colour, and leave the text there.
  const std::string script = "export LESS=\"${LESS-FRX}\"; " + command;
  const std::array<const char*, 4> arguments = {"sh", "-c", script.c_str(), nullptr};

  Pipe pipe = make_pipe();
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  const Handle<posix_spawn_file_actions_t, ::posix_spawn_file_actions_destroy> owner(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, stream_, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, pipe.read_end.get(), STDIN_FILENO);
  const int code =
      ::posix_spawn(&pager_, "/bin/sh", &actions, nullptr, const_cast<char**>(arguments.data()), environ);
  if (code != 0) throw system_failure(code, "cannot start the pager");

  to_pager_ = std::move(pipe.write_end);
  stream_ = to_pager_.get();
  // Ctrl-C is the pager's. Were escrow to end first, the shell and the pager would fight over the terminal.
  on_interrupt_ = std::signal(SIGINT, SIG_IGN);
}

}  // namespace escrow::terminal
