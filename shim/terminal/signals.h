#pragma once

#include <csignal>
#include <initializer_list>

#include "base/fd.h"

namespace escrow::terminal {

// While it lives, the signals that are meant for the session wait on a descriptor instead of acting on
// escrow. Make it before any thread, so that all inherit the mask.
class Signals {
 public:
  struct Signal {
    int number;
    bool from_terminal;  // a key or a hangup, which a whole job gets
  };

  // Without `numbers`, those that a job gets from its terminal or shell.
  Signals();
  explicit Signals(std::initializer_list<int> numbers);
  ~Signals() { release(); }

  // Signals act on escrow again. Those that came too late for the command are dropped.
  void release();

  int fd() const { return fd_.get(); }
  Signal next() const;

  // Stops escrow, or its whole job, as Ctrl-Z would, and returns when it is continued. Returns false at
  // once if the kernel declines, as it does where no shell could continue it.
  static bool suspend(bool whole_job);

 private:
  sigset_t before_;
  Fd fd_;
};

}  // namespace escrow::terminal
