#include "audit/verify.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "audit/log_head.h"
#include "audit/log_reader.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace escrow::audit {

Verified verify(const AbsolutePath& log, const VerifyOptions& options) {
  // The head first: a writer moves it only after the log has grown.
  const std::optional<LogEnd> head = read_head(log);
  Verified verified;
  bool met_head = head && head->events == 0;
  const auto pass_block = [&](const LogEnd& end) {
    verified.end = end;
    met_head = met_head || end == head;
    if (!options.kept_hash.empty() && hex(end.hash).starts_with(options.kept_hash))
      verified.kept_events = end.events;
  };
  const Fd file = open_file(log, O_RDONLY);
  for (BlockCursor cursor(file.get(), log.str()); cursor.end().offset < options.known && cursor.next_frame();)
    pass_block(cursor.end());

  LogReader reader(log, verified.end);
  std::string gap;  // the first
  while (const std::optional<std::string_view> line = reader.next()) {
    const Record record(*line);
    if (options.visit) options.visit(record);
    if (gap.empty() && record.type() == Type::gap)
      gap = fmt::format("after event {}: {}", record.seq() - 1, record.as<Gap>().error);
    if (reader.end().offset != verified.end.offset) pass_block(reader.end());
  }

  const LogEnd& end = verified.end;
  const std::string& name = log.str();
  if (!gap.empty()) fail("the log {} was not whole when it was continued {}", name, gap);
  if (!options.kept_hash.empty() && verified.kept_events == 0) {
    fail("the log {} never had the head {}: it was rewritten or cut off, or that is another session's hash",
         name, options.kept_hash);
  }
  if (head && head->events > end.events) {
    fail("the log {} is cut off: it ends at event {}, and had {}", name, end.events, head->events);
  }
  if (head && !met_head) fail("the log {} does not match {}: one was changed", name, head_path(log).str());
  if (options.is_growing) return verified;
  if (end.events == 0) fail("the log {} holds no event", name);
  if (!head) fail("{} is missing or damaged, so the log may be cut off", head_path(log).str());
  struct stat status = {};
  check(::stat(log.c_str(), &status), "cannot examine {}", name);
  // A command that began meanwhile may be adding a block, and has then moved the head.
  if (status.st_size > end.offset && read_head(log) == head) {
    fail("the log {} is cut off in the middle of a block, after event {}", name, end.events);
  }
  return verified;
}

}  // namespace escrow::audit
