#include "review/history/stale_reads.h"

#include <fcntl.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "audit/log_reader.h"
#include "audit/record.h"
#include "base/text.h"
#include "fs/git/place.h"
#include "fs/overlay/host.h"
#include "review/history/times.h"
#include "session/workspace.h"
#include "shim/views/event_text.h"

namespace escrow::review {
namespace {

using audit::Record;

constexpr size_t kMostNamed = 5;

struct StaleRead {
  std::string name;
  Milliseconds time = 0;
  bool is_deleted = false;
};

// What the session has done since its work was last committed or discarded whole.
struct Work {
  std::unordered_map<std::string, Milliseconds> last_reads;
  std::set<std::string, std::less<>> written;
  std::set<std::string, std::less<>> moved;  // with all beneath them

  bool has_touched(std::string_view path) const {
    if (written.contains(path)) return true;
    for (; !path.empty(); path = path.substr(0, path.rfind('/'))) {
      if (moved.contains(path)) return true;
    }
    return false;
  }
};

bool is_whole(const Record& decision) {
  return decision.texts("paths").empty() && decision.number("remaining") == 0;
}

class Replay {
 public:
  explicit Replay(const session::Metadata& metadata) {
    for (const auto& [path, root] : metadata.files.roots()) {
      if (root.placement.kind == rules::FileClass::stage)
        staged_.push_back(path.ends_with('/') ? path : path + '/');
    }
  }

  void add(std::string_view line) {
    const std::string_view type = Record::type_of(line);
    if (type == "read" || type == "write" || type == "create" || type == "delete" || type == "rename") {
      add_file_event(type, line);
    } else if ((type == "commit" || type == "discard") && is_whole(Record(line))) {
      if (type == "commit" && Record(line).number("changes") > 0) committed_ = std::move(work);
      work = {};
    } else if (type == "undo") {
      work.last_reads.merge(committed_.last_reads);
      work.written.merge(committed_.written);
      work.moved.merge(committed_.moved);
    }
  }

  Work work;

 private:
  void add_file_event(std::string_view type, std::string_view line) {
    std::string path = Record::text_in(line, "path");
    if (type != "rename" && !is_reviewed(path)) return;
    if (Record::text_in(line, "decision") != "allow") return;
    if (type == "read" && Record::text_in(line, "directory") == "true") return;
    if (type == "rename") {
      work.moved.insert({std::move(path), Record::text_in(line, "to")});
    } else if (type != "read") {
      work.written.insert(std::move(path));
    } else if (views::program_name(Record::text_in(line, "program")) != "git") {
      // Git opens whatever has changed in order to hash it, which shows the agent nothing.
      work.last_reads[std::move(path)] = from_log_time(Record::text_in(line, "time"));
    }
  }

  bool is_reviewed(std::string_view path) const {
    return std::ranges::any_of(staged_, [&](const std::string& root) { return path.starts_with(root); });
  }

  std::vector<std::string> staged_;
  Work committed_;
};

std::vector<StaleRead> find_stale_reads(const session::Session& session, const session::Metadata& metadata) {
  Replay replay(metadata);
  try {
    audit::LogReader reader(session.log_path());
    while (const std::optional<std::string_view> line = reader.next()) replay.add(*line);
  } catch (const Error&) {
    return {};  // the summary's line about the log names the damage
  }
  std::vector<StaleRead> stale;
  for (const auto& [path, time] : replay.work.last_reads) {
    if (replay.work.has_touched(path)) continue;
    // The time of the inode's change, since `mv`, `cp -p` and `tar` bring an old time of modification along.
    const std::optional<fs::Stat> now = fs::stat_at(AT_FDCWD, path.c_str());
    if (now ? now->changed.seconds * 1000 + now->changed.nanoseconds / 1'000'000 > time
            : fs::host::is_absence(errno)) {
      if (fs::git_directory_of(metadata.files, AbsolutePath(path), false)) continue;
      stale.push_back({session::name_in(metadata.workspace, AbsolutePath(path)), time, !now});
    }
  }
  std::ranges::sort(stale, {}, &StaleRead::name);
  return stale;
}

}  // namespace

void show_stale_reads(terminal::Output& out, const session::Session& session,
                      const session::Metadata& metadata) {
  const std::vector<StaleRead> stale = find_stale_reads(session, metadata);
  if (stale.empty()) return;
  std::vector<std::string> names;
  for (const StaleRead& read : stale) {
    if (names.size() == kMostNamed) {
      names.push_back(with_commas(stale.size() - kMostNamed) + " more in `escrow status --json`");
      break;
    }
    names.push_back(read.name + (read.is_deleted ? " (deleted)" : ""));
  }
  out.line(fmt::format("  stale:   {}   {}", out.styled(terminal::Style::yellow, join(names, ", ")),
                       out.painted(terminal::Style::dim,
                                   "changed since the command read; its work may rest on the old text")));
}

std::vector<AbsolutePath> stale_read_paths(const session::Session& session,
                                           const session::Metadata& metadata) {
  std::vector<AbsolutePath> paths;
  for (const StaleRead& read : find_stale_reads(session, metadata))
    paths.push_back(metadata.workspace.resolve(read.name));
  return paths;
}

std::vector<JsonObject> stale_reads_as_json(const session::Session& session,
                                            const session::Metadata& metadata) {
  std::vector<JsonObject> objects;
  for (const StaleRead& read : find_stale_reads(session, metadata)) {
    objects.emplace_back()
        .text("path", read.name)
        .text("read", to_log_time(read.time))
        .flag("deleted", read.is_deleted);
  }
  return objects;
}

}  // namespace escrow::review
