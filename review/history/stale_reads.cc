#include "review/history/stale_reads.h"

#include <fcntl.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "audit/record.h"
#include "base/mutex.h"
#include "base/parallel.h"
#include "fs/git/place.h"
#include "fs/overlay/host.h"
#include "review/history/work_log.h"
#include "session/workspace.h"

namespace escrow::review {
namespace {

using audit::Type;

// What the session has done since its work was last committed or discarded whole.
struct Work {
  std::unordered_map<std::string, audit::Milliseconds> last_reads;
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

bool is_whole(const auto& decision) {
  return decision.paths.empty() && decision.remaining == 0;
}

class Replay {
 public:
  explicit Replay(const StagedRoots& staged) : staged_(staged) {}

  void add(const audit::Record& record) {
    if (audit::is_file_event(record.type())) {
      if (record.type() != Type::chmod) add_file_event(record);
    } else if (record.type() == Type::commit) {
      const auto commit = record.as<audit::Commit>();
      if (is_whole(commit) && commit.changes > 0) committed_ = std::move(work);
      if (is_whole(commit)) work = {};
    } else if (record.type() == Type::discard) {
      if (is_whole(record.as<audit::Discard>())) work = {};
    } else if (record.type() == Type::import) {
      // The times of these files say nothing about what was read on another machine.
      work.last_reads.clear();
      committed_.last_reads.clear();
    } else if (record.type() == Type::undo) {
      work.last_reads.merge(committed_.last_reads);
      work.written.merge(committed_.written);
      work.moved.merge(committed_.moved);
    }
  }

  Work work;

 private:
  void add_file_event(const audit::Record& record) {
    std::string path = record.path();
    if (record.type() == Type::rename) {
      work.moved.insert({std::move(path), record.as<audit::FileEvent>().to});
    } else if (!staged_.contain(path)) {
      return;
    } else if (record.type() == Type::read) {
      work.last_reads[std::move(path)] = record.time();
    } else {
      work.written.insert(std::move(path));
    }
  }

  const StagedRoots& staged_;
  Work committed_;
};

}  // namespace

std::vector<StaleRead> find_stale_reads(const session::Session& session, const session::Metadata& metadata) {
  const StagedRoots staged(metadata);
  Replay replay(staged);
  read_work_logs(session, staged, [&](const audit::Record& record, bool) { replay.add(record); });
  const auto& reads = replay.work.last_reads;
  std::vector<StaleRead> stale;
  Mutex mutex;  // guards `stale`
  in_parallel(reads.size(), [&](size_t begin, size_t end) {
    auto each = std::next(reads.begin(), static_cast<ptrdiff_t>(begin));
    for (size_t i = begin; i < end; ++i, ++each) {
      const auto& [path, time] = *each;
      // The time of the inode's change, since `mv`, `cp -p` and `tar` bring an old time of modification
      // along.
      const std::optional<fs::Stat> now = fs::stat_at(AT_FDCWD, path.c_str());
      const bool has_changed = now ? now->changed.seconds * 1000 + now->changed.nanoseconds / 1'000'000 > time
                                   : fs::host::is_absence(errno);
      if (!has_changed || replay.work.has_touched(path)) continue;
      const MutexLock lock(mutex);
      if (!fs::git_directory_of(metadata.files, AbsolutePath(path), false))
        stale.push_back({session::name_in(metadata.workspace, AbsolutePath(path)), time, !now});
    }
  });
  std::ranges::sort(stale, {}, &StaleRead::name);
  return stale;
}

std::vector<AbsolutePath> stale_read_paths(const session::Session& session,
                                           const session::Metadata& metadata) {
  std::vector<AbsolutePath> paths;
  for (const StaleRead& read : find_stale_reads(session, metadata))
    paths.push_back(metadata.workspace.resolve(read.name));
  return paths;
}

}  // namespace escrow::review
