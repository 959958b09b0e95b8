#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "audit/events.h"
#include "audit/time.h"

namespace escrow::audit {

// One line of the log. Most readers pass over most lines, so nothing but the type is parsed until it is asked
// for. The line must outlive it.
class Record {
 public:
  explicit Record(std::string_view line);

  std::string_view line() const { return line_; }
  Type type() const { return type_; }
  std::string_view type_name() const { return type_name_; }  // also of a type that this release does not know
  uint64_t seq() const;
  Milliseconds time() const;
  bool is_denied() const;
  uint64_t request_id() const;  // of a `request` or `request_start`

  // The path of a file event, unless it has escapes, which only `event` undoes.
  std::optional<std::string_view> plain_path() const;
  std::string path() const;  // of any file event

  // Throws unless the line is an event.
  Event event() const;

  // The same, for a caller that has checked `type`.
  template <typename T>
  T as() const {
    return std::get<T>(event());
  }

 private:
  std::string_view line_;
  std::string_view type_name_;
  Type type_ = Type::unknown;
};

// Whom or what an event is about, for filters and listings that treat all types alike. A member is empty if
// the event has no such thing.
struct Subject {
  std::string method;
  std::string host;
  uint16_t port = 0;
  std::string path;
  std::string to;
  std::vector<std::string> argv;
  Process process;
};

Subject subject_of(Event event);

// A `usage` event, or what stands for one in a log of release 0.1: a request with tokens.
std::optional<Usage> usage_in(const Record& record);

}  // namespace escrow::audit
