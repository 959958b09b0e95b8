#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/log_reader.h"
#include "audit/record.h"
#include "base/path.h"

namespace escrow::review {

// What a session has done, from its log: a timeline, and the traffic of each host. No text here is escaped.
class Activity {
 public:
  enum class Lane { command, write, request, session };

  // One event, or a run of writes by one program.
  struct Moment {
    audit::Milliseconds time = 0;
    Lane lane = Lane::session;
    std::string program;
    std::vector<std::string> lines;  // of a long run, the first few
    uint64_t count = 1;
    bool denied = false;
  };

  struct Host {
    uint64_t allowed = 0;  // requests and raw connections
    uint64_t denied = 0;
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  Activity(AbsolutePath log, AbsolutePath workspace)
      : log_(std::move(log)), workspace_(std::move(workspace)) {}

  // Takes in some of what the log has gained. Returns whether there is more. Throws at damage.
  bool read_on();

  // The latest moments, and how many came before them. Only the last one can still grow.
  const std::deque<Moment>& moments() const { return moments_; }
  size_t forgotten() const { return forgotten_; }

  const std::map<std::string, Host>& hosts() const { return hosts_; }

 private:
  void add(const audit::Record& record);
  void add_write(const audit::Record& record);
  void add_traffic(const audit::Record& record, const audit::Traffic& traffic, std::string text);
  void add_moment(const audit::Record& record, Lane lane, const audit::Process& process, std::string text);

  AbsolutePath log_;
  AbsolutePath workspace_;
  std::optional<audit::LogReader> reader_;
  std::deque<Moment> moments_;
  size_t forgotten_ = 0;
  std::string last_written_;
  std::map<std::string, Host> hosts_;
};

}  // namespace escrow::review
