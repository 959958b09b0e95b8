#pragma once

#include <cstdint>
#include <vector>

#include "audit/record.h"
#include "review/history/contacts.h"

namespace escrow::review {

// Tells the turn of an event or a request in one pass over a log, which may still grow. Turn 0 is none.
class TurnStarts {
 public:
  // Takes every event of the log, in order.
  void add(const audit::Record& record);

  uint32_t turn_at(uint64_t seq) const;

  // The turn in which it began, or the one whose prompt it carried.
  uint32_t turn_of(const Contact& contact) const;

  // The same for one of the messages sent on a WebSocket, counted from 1.
  uint32_t turn_of_message(const Contact& socket, uint64_t message, audit::Milliseconds sent) const;

 private:
  struct Start {
    uint64_t seq = 0;
    audit::Milliseconds time = 0;
    uint32_t turn = 0;
    uint64_t request = 0;  // the id of the one with the prompt; 0 for the start or the end of a run
    uint64_t message = 0;  // which of that request's messages, if it is a WebSocket
  };
  using Starts = std::vector<Start>;

  uint32_t turn_before(Starts::const_iterator later) const;
  Starts::const_iterator first_after(const Contact& contact) const;
  Starts::const_iterator prompt_in(const Contact& contact, Starts::const_iterator from) const;

  Starts starts_;
};

}  // namespace escrow::review
