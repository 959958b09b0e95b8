#pragma once

#include "base/fd.h"

namespace escrow::fs {

// Says when the warm-up may list a directory: it gets only the time that the command leaves.
class PrefetchThrottle {
 public:
  PrefetchThrottle();

  void note_request_of_command() { command_is_busy_ = true; }

  // Whether the warm-up may list now. False if the command made a request since the last call, and on every
  // other call while the CPUs are oversubscribed.
  bool take();

 private:
  bool processors_are_crowded() const;

  Fd load_;
  bool command_is_busy_ = false;
  bool has_yielded_ = false;
};

}  // namespace escrow::fs
