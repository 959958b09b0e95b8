#include "shim/views/event_text.h"

#include <algorithm>
#include <array>

#include "base/json_reader.h"
#include "base/text.h"
#include "review/history/phrases.h"
#include "review/history/times.h"

namespace escrow::views {
namespace {

using terminal::Style;

// These have a place of their own in the line. Any other key follows as KEY=VALUE.
constexpr auto kPlacedKeys =
    std::to_array<std::string_view>({"seq", "time", "type", "decision", "pid", "program", "method", "host",
                                     "address", "port", "path", "to", "argv"});

}  // namespace

std::string subject_text(const audit::Subject& subject) {
  std::vector<std::string> words;
  if (!subject.method.empty()) words.push_back(subject.method);
  std::string place = subject.host;
  if (subject.port != 0 && (subject.port != 443 || subject.method.empty()))
    place += fmt::format(":{}", subject.port);
  place += subject.path;
  if (!place.empty()) words.push_back(place);
  if (!subject.to.empty()) words.push_back("-> " + subject.to);
  if (!subject.argv.empty()) words.push_back(review::command_line(subject.argv));
  return join(words, " ");
}

std::string details_of(const audit::Record& record) {
  std::vector<std::string> details;
  const FlatJson json(record.line());
  for (const FlatJson::Member& member : json.members()) {
    if (member.raw == "[]" || member.raw == "false" || std::ranges::count(kPlacedKeys, member.key) > 0)
      continue;
    details.push_back(fmt::format("{}={}", member.key, shell_word(join(member.texts(), ","))));
  }
  return join(details, " ");
}

std::string event_text(const terminal::Output& out, const audit::Record& record) {
  const audit::Subject subject = audit::subject_of(record.event());
  std::string details = details_of(record);
  if (!details.empty()) details.insert(0, " ");
  if (subject.process.pid != 0)
    details += fmt::format(" [{} {}]", subject.process.name(), subject.process.pid);
  return fmt::format("{} {} {}{}{}", out.styled(Style::dim, review::to_local_time(record.time())),
                     out.styled(Style::cyan, fmt::format("{:7}", record.type_name())),
                     out.painted(Style::red, record.is_denied() ? "DENIED " : ""),
                     printable(subject_text(subject)), out.styled(Style::dim, details));
}

}  // namespace escrow::views
