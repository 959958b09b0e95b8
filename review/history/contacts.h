#pragma once

#include <functional>
#include <map>
#include <string>

#include "audit/record.h"
#include "review/history/times.h"

namespace escrow::review {

// A request, or a connection that carried none.
struct Contact {
  const audit::Record& event;  // its end, or its start if the log has no end for it
  Milliseconds started = 0;
  bool has_ended = true;

  bool is_request() const { return event.text("type").starts_with("request"); }
  std::string_view host() const { return event.text(event.text("host").empty() ? "address" : "host"); }

  // "example.com", "http://example.com:8080"; for a connection, "example.com:22".
  std::string place() const;
};

// Pairs starts with ends, so that what left counts once, even if escrow was killed before it ended.
class Contacts {
 public:
  explicit Contacts(std::function<void(const Contact&)> take) : take_(std::move(take)) {}

  // Whether `add` has a use for events of this type.
  static bool needs(std::string_view type);

  void add(audit::Record event);

  // Hands over those that have not ended.
  void finish();

 private:
  std::function<void(const Contact&)> take_;
  std::multimap<std::string, audit::Record> started_;
};

}  // namespace escrow::review
