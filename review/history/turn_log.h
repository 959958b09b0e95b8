#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "audit/record.h"
#include "session/session.h"

// What the readers of a session's turns share.
namespace escrow::review {

using EventVisitor = std::function<void(const audit::Record&)>;
using TurnLogVisitor = std::function<void(const audit::Record&, bool is_inherited)>;

void read_whole_log(const AbsolutePath& log, const EventVisitor& visit);

// Passes on the events of the sessions that `session` was forked from, and then its own. Each log is read as
// far as it is sound: `status` names any damage. A fork from a checkpoint appears as a rewind to it.
void read_turn_logs(
    const session::Session& session, const TurnLogVisitor& visit,
    const std::function<void(const AbsolutePath&, const EventVisitor&)>& read = read_whole_log);

// The directories whose changes are staged.
class StagedRoots {
 public:
  explicit StagedRoots(const session::Metadata& metadata);

  bool contain(std::string_view path) const;
  std::string text() const;  // which differs for other roots

  // False for most file events about other places, and far quicker than decoding one.
  bool may_concern(const audit::Record& file_event) const;

 private:
  std::vector<std::string> roots_;      // each ends in a slash
  std::vector<std::string> spellings_;  // as the log writes them, from the opening quote, without that slash
};

}  // namespace escrow::review
