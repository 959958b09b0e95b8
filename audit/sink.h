#pragma once

#include <sys/types.h>

#include <string_view>

#include "base/json_writer.h"

namespace escrow::audit {

enum class Decision { allow, deny, hold };

// One entry of the log, before it has its `seq` and `time`. docs/log.md lists the types and their keys.
// No value may hold a credential.
class Event : public JsonObject {
 public:
  explicit Event(std::string_view type) { text("type", type); }

  Event(std::string_view type, Decision decision) : Event(type) {
    text("decision", decision == Decision::allow ? "allow" : decision == Decision::deny ? "deny" : "hold");
  }

  // The process that acted: its id on the host, and the path of its executable.
  void by(pid_t pid, std::string_view program) { number("pid", pid).text("program", program); }
};

// Where events go. Both calls are safe from any thread, and keep one order. Both throw `Error` once the
// log cannot be written; the caller must then refuse the action.
class Sink {
 public:
  virtual ~Sink() = default;

  // Returns at once; the event is written within a fraction of a second.
  virtual void record(const Event& event) = 0;

  // Returns when the event, and all before it, are written (not synced). For what cannot be taken back.
  virtual void record_now(const Event& event) = 0;
};

}  // namespace escrow::audit
