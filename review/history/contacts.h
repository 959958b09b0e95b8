#pragma once

#include <functional>
#include <map>
#include <string>

#include "audit/record.h"

namespace escrow::review {

// A request, or a connection that carried none.
struct Contact {
  audit::Event event;  // its end, or its start if the log has no end for it
  uint64_t seq = 0;
  audit::Milliseconds time = 0;  // of `event`
  audit::Milliseconds started = 0;

  const audit::Request* request() const { return std::get_if<audit::Request>(&event); }
  const audit::Traffic& traffic() const;
  bool is_denied() const { return traffic().decision == audit::Decision::deny; }
  bool has_ended() const { return traffic().completion.has_value(); }

  // Blank if it has not ended.
  const audit::Completion& completion() const;

  // "example.com", "http://example.com:8080"; for a connection, "example.com:22".
  std::string place() const;
};

// Pairs starts with ends, so that what left counts once, even if escrow was killed before it ended.
class Contacts {
 public:
  explicit Contacts(std::function<void(const Contact&)> take) : take_(std::move(take)) {}

  // Takes every event of the log, in order.
  void add(const audit::Record& record);

  // Hands over those that have not ended.
  void finish();

 private:
  std::function<void(const Contact&)> take_;
  std::multimap<std::string, Contact> started_;
};

}  // namespace escrow::review
