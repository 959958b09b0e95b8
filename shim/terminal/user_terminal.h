#pragma once

#include <sys/types.h>
#include <termios.h>

#include <memory>
#include <string_view>

#include "base/fd.h"
#include "shim/terminal/screen_modes.h"

namespace escrow::terminal {

// The person's terminal, borrowed for a run. Its settings and screen modes are put back when this object
// ends, and by a small guard process if this process is killed.
class UserTerminal {
 public:
  // `stream` is a standard stream that is a terminal. Forks.
  explicit UserTerminal(int stream);
  ~UserTerminal();

  int fd() const { return terminal_.get(); }
  termios settings() const;
  bool in_foreground() const;

  // Passes every key on untouched, until `restore_settings`. `keep_output_processing` is for when other
  // programs write to the terminal too.
  void make_raw(bool keep_output_processing);

  // Leaves alone settings that someone else has changed since.
  void restore_settings();

  // Returns false once the terminal has hung up.
  bool show(std::string_view output);
  const ScreenModes& screen() const;

 private:
  struct Shared;
  struct Unmap {
    void operator()(Shared* shared) const;
  };

  void restore_everything();

  Fd terminal_;
  std::unique_ptr<Shared, Unmap> shared_;
  Fd lifeline_;  // the guard acts when this closes
  pid_t guard_ = -1;
};

}  // namespace escrow::terminal
