#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <csignal>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/fd.h"

namespace escrow::terminal {

enum class Style { plain, bold, dim, red, green, yellow, cyan, magenta, on_red, on_green };

// The reader has gone, as `head` or a pager does when it has seen enough. Not worth a message.
class ReaderGone : public Error {
 public:
  ReaderGone() : Error("the reader has gone", EPIPE) {}
};

// A verb's results, buffered, and with git's habits on a terminal: colour, and a pager if it is asked for.
class Output {
 public:
  struct Options {
    int stream = STDOUT_FILENO;
    bool paged = false;
    std::optional<bool> colour;  // by default on a terminal, unless NO_COLOR is set
  };

  explicit Output(const Options& options);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  // Writes what is left and waits for the pager. Call `flush` first to learn whether that worked.
  ~Output();

  bool is_terminal() const { return terminal_; }
  bool is_coloured() const { return colour_; }

  // Untrusted text for one line, escaped, and in `style` if there is colour.
  std::string styled(Style style, std::string_view text) const;

  // These take text that is safe already.
  std::string painted(Style style, std::string_view text) const;
  void line(std::string_view text);
  void write(std::string_view bytes);

  void flush();

 private:
  void start_pager();

  int stream_;
  bool terminal_;
  bool colour_;
  std::string buffer_;
  Fd to_pager_;
  pid_t pager_ = -1;
  sighandler_t on_interrupt_ = SIG_DFL;
};

}  // namespace escrow::terminal
