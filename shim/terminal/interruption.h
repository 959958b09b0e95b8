#pragma once

#include <array>
#include <csignal>

namespace escrow::terminal {

// While one exists, Ctrl-C, SIGTERM and SIGHUP do not end the process but make `check` throw, so that a
// commit takes itself back and leaves nothing half done for the next command to mend. One at a time.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  static void check();

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
  std::array<sighandler_t, kSignals.size()> earlier_{};
};

}  // namespace escrow::terminal
