#include "review/history/turn_log.h"

#include <algorithm>

#include "audit/encoding.h"
#include "audit/log_reader.h"
#include "base/diagnostics.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "session/turn_history.h"

namespace escrow::review {

void read_whole_log(const AbsolutePath& log, const EventVisitor& visit) {
  audit::LogReader reader(log);
  while (const std::optional<std::string_view> line = reader.next()) visit(audit::Record(*line));
}

void read_turn_logs(const session::Session& session, const TurnLogVisitor& visit,
                    const std::function<void(const AbsolutePath&, const EventVisitor&)>& read) {
  for (const session::TurnLog& log : session::logs_of_turns(session)) {
    const bool is_inherited = log.path != session.log_path();
    try {
      read(log.path, [&](const audit::Record& record) { visit(record, is_inherited); });
    } catch (const Error& error) {
      diagnose("{}", error.what());
    }
    if (log.forked_from.empty()) continue;
    const std::string line = '{' + audit::encode(audit::Rewind{log.forked_from}) + '}';
    visit(audit::Record(line), is_inherited);
  }
}

StagedRoots::StagedRoots(const session::Metadata& metadata) {
  for (const auto& [path, root] : metadata.files.roots()) {
    if (root.placement.kind != rules::FileClass::stage) continue;
    roots_.push_back(path.ends_with('/') ? path : path + '/');
    const std::string member = JsonObject().text("", path).members();
    const size_t start = member.find(':') + 1;
    spellings_.push_back(member.substr(start, member.size() - start - 1));
  }
}

bool StagedRoots::may_concern(const audit::Record& file_event) const {
  constexpr std::string_view kKey = R"("path":)";
  const size_t at = file_event.line().find(kKey);
  if (at == std::string_view::npos || file_event.type() == audit::Type::rename) return true;
  const std::string_view path = file_event.line().substr(at + kKey.size());
  return std::ranges::any_of(spellings_, [&](std::string_view root) { return path.starts_with(root); });
}

std::string StagedRoots::text() const {
  return join(spellings_, "\n");
}

bool StagedRoots::contain(std::string_view path) const {
  return std::ranges::any_of(roots_, [&](std::string_view root) {
    return path.starts_with(root) || path == root.substr(0, root.size() - 1);
  });
}

}  // namespace escrow::review
