#pragma once

#include <vector>

#include "base/fd.h"

namespace escrow::terminal {

// Moves escrow into the background in two steps, so that errors of its start still reach the user and set
// the exit code.
class Background {
 public:
  // Forks, and returns in the child. The parent exits with 0 at `detach`, or with the child's exit code if
  // that ends first.
  Background();

  // Leaves the terminal's session, closes every inherited descriptor and lets the parent exit.
  void detach();

 private:
  std::vector<Fd> inherited_;  // besides the standard streams
  Fd ready_;
};

}  // namespace escrow::terminal
