#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "audit/events.h"
#include "audit/log_block.h"
#include "base/path.h"
#include "review/history/spending.h"
#include "session/session.h"

namespace escrow::review {

// Counts by subject. The command can make up any number of subjects, so only the first 10,000 are kept.
class Tally {
 public:
  void add(const std::string& subject);

  bool empty() const { return counts_.empty(); }
  bool is_partial() const { return is_partial_; }

  // The most frequent first.
  std::vector<std::pair<std::string, uint64_t>> rows() const;

 private:
  std::map<std::string, uint64_t> counts_;
  bool is_partial_ = false;
};

// What a session's log says about everything but files. No text here is escaped.
struct LogSummary {
  struct HostCounts {
    uint64_t requests = 0;
    uint64_t connections = 0;  // raw ones
    uint64_t failed = 0;
    uint64_t unfinished = 0;
  };

  struct Denial {
    std::string host;
    uint16_t port = 0;
    audit::Reason reason = audit::Reason::none;
    std::string fix;

    friend auto operator<=>(const Denial&, const Denial&) = default;
  };

  Tally requests;    // by host
  Tally tunnels;     // raw connections, by host
  Tally forwarded;   // connections that began through a forwarded port
  Tally signatures;  // by SSH key
  Tally unfinished;  // requests and connections with a start and no end. They count above too
  Tally failed;
  Tally denied;
  Tally fixes;  // the flags that would allow what was denied
  Tally scrubbed;
  Tally limits;
  Tally logins;
  Tally commands;  // denied ones, by rule
  Tally editor;
  bool has_direct_run = false;  // one under `--system direct`
  bool recordings_are_full = false;
  uint64_t quiet = 0;  // denied telemetry and update checks
  uint64_t input_tokens = 0;
  uint64_t output_tokens = 0;
  Spending spending;

  // For programs: the parts of which the subjects above are made. Each is bounded as a `Tally` is.
  std::map<std::pair<std::string, uint16_t>, HostCounts> hosts;
  std::map<Denial, uint64_t> denials;
  std::map<std::string, audit::Limit> limit_events;  // by the subject in `limits`
  bool is_partial = false;
  bool is_over_budget = false;  // a budget has refused a request in the latest run

  audit::LogEnd end;
  std::string damage;  // if set, the counts may lack the events after it, and `end` is not known
};

// Checks the hashes of the whole log.
LogSummary summarize_log(const session::Session& session, const session::Metadata& metadata);

}  // namespace escrow::review
