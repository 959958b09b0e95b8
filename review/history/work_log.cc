#include "review/history/work_log.h"

#include <algorithm>
#include <unordered_map>

#include "audit/excerpt.h"
#include "audit/log_reader.h"
#include "base/diagnostics.h"
#include "base/error.h"

namespace escrow::review {
namespace {

// Fewer new events than this are read faster than an excerpt is saved.
constexpr uint64_t kFewNewEvents = 5000;

// An excerpt outlives an upgrade, so this changes with `tells_of_work`.
constexpr std::string_view kWorkFilter = "work 1";

bool tells_of_work(const audit::Record& record, const StagedRoots& staged) {
  if (record.type() == audit::Type::exec) return record.is_denied();
  if (!audit::is_file_event(record.type())) return true;
  if (record.is_denied() || !staged.may_concern(record)) return false;
  if (record.type() != audit::Type::read) return true;
  const auto read = record.as<audit::FileEvent>();
  return !read.directory && read.process.name() != "git";
}

void add_all_but_earlier_reads(const audit::Excerpt& all, audit::Excerpt& kept) {
  std::unordered_map<std::string, uint64_t> reads_to_come;
  all.for_each([&](const audit::Record& record) {
    if (record.type() == audit::Type::read) ++reads_to_come[record.path()];
  });
  all.for_each([&](const audit::Record& record) {
    if (record.type() != audit::Type::read || --reads_to_come[record.path()] == 0) kept.add(record);
  });
}

}  // namespace

off_t read_work_log(const AbsolutePath& log, const StagedRoots& staged, const EventVisitor& visit) {
  const std::string filter = fmt::format("{} {}", kWorkFilter, staged.text());
  audit::Excerpt excerpt(log, filter);
  const audit::LogEnd start = excerpt.load();
  const uint64_t many = std::max(kFewNewEvents, excerpt.size() / 4);
  excerpt.for_each(visit);

  audit::LogReader reader(log, start);
  off_t block = start.offset;
  off_t end = start.offset;
  while (const std::optional<std::string_view> line = reader.next()) {
    if (reader.end().offset != end) block = std::exchange(end, reader.end().offset);
    const audit::Record record(*line);
    if (!tells_of_work(record, staged)) continue;
    visit(record);
    excerpt.add(record);
  }
  if (reader.end().events - start.events < many) return end;
  try {
    audit::Excerpt shorter(log, filter);
    add_all_but_earlier_reads(excerpt, shorter);
    shorter.save(block);
  } catch (const Error& error) {
    diagnose("an excerpt is not saved: {}", error.what());
  }
  return end;
}

void read_work_logs(const session::Session& session, const StagedRoots& staged, const TurnLogVisitor& visit) {
  read_turn_logs(session, visit, [&](const AbsolutePath& log, const EventVisitor& each) {
    read_work_log(log, staged, each);
  });
}

}  // namespace escrow::review
