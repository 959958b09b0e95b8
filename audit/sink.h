#pragma once

#include "audit/events.h"

namespace escrow::audit {

// Where events go. Safe from any thread. The two calls that record keep one order, and throw `Error` once the
// log cannot be written; the caller must then refuse the action.
class Sink {
 public:
  virtual ~Sink() = default;

  // Returns at once; the event is written within a fraction of a second.
  virtual void record(const Event& event) = 0;

  // Returns when the event, and all before it, are written (not synced). For what cannot be taken back.
  virtual void record_now(const Event& event) = 0;

  // The value for `Process::is_persons`. Ask it when the process is identified, while it is still alive.
  virtual bool is_persons(pid_t /*process*/) const { return false; }
};

}  // namespace escrow::audit
