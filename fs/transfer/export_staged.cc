#include "fs/transfer/export_staged.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "fs/changes/difference.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"
#include "fs/overlay/spans.h"
#include "fs/transfer/portable.h"
#include "fs/transfer/portable_names.h"

namespace escrow::fs {
namespace {

uint64_t nanoseconds_of(const Time& time) {
  constexpr int64_t kSecond = 1'000'000'000;
  return std::clamp<int64_t>(time.seconds, 0, INT64_MAX / kSecond - 1) * kSecond + time.nanoseconds;
}

class Exporter {
 public:
  Exporter(const Overlay& overlay, const AbsolutePath& workspace, const TakeContent& take,
           const Progress& progress)
      : overlay_(overlay),
        present_(overlay.snapshot()),
        workspace_(workspace),
        names_(present_.lower(), workspace),
        take_(take),
        progress_(progress) {}

  ExportedState run() && {
    require_whole_renames(scan(present_));
    const std::vector<Checkpoint> checkpoints = overlay_.checkpoints();
    std::vector<Span> spans;
    for (size_t i = 1; i < checkpoints.size(); ++i)
      spans.push_back({checkpoints[i - 1].name, checkpoints[i].name});
    if (!checkpoints.empty()) {
      advance({}, describe(overlay_.snapshot(checkpoints.front().name)));
      add_checkpoint(checkpoints.front());
    }
    for_each_span(overlay_, spans, [&](size_t index, const SpanEnds& ends) {
      const Paths earlier = describe(ends.earlier);
      advance(earlier, describe(ends.later));
      add_checkpoint(checkpoints[index + 1]);
    });

    result_.transferred.left_out.clear();
    const Paths now = describe(present_);
    // The names of one file must come together.
    for (auto& [path, line] : written_) line.link = line.link != 0 ? UINT64_MAX : 0;
    write_difference(written_, now);
    result_.transferred.files = std::ranges::count_if(now, [](const auto& each) {
      return !S_ISDIR(each.second.mode != 0 ? each.second.mode : each.second.base_mode) &&
             ('/' + each.first).find("/.git/") == std::string::npos;
    });
    return std::move(result_);
  }

 private:
  using Paths = std::map<std::string, PortablePath>;

  void add_checkpoint(const Checkpoint& checkpoint) {
    const uint64_t time = nanoseconds_of({checkpoint.time, checkpoint.nanoseconds});
    result_.lines += portable_line(PortableCheckpoint{checkpoint.name, time, checkpoint.automatic});
    ++result_.transferred.checkpoints;
  }

  // Between two states, or between the same parts of two.
  void write_difference(const Paths& earlier, const Paths& later) {
    auto old = earlier.begin();
    const auto forget_until = [&](const std::string* end) {
      for (; old != earlier.end() && (end == nullptr || old->first < *end); ++old)
        result_.lines += portable_line(PortablePath{.path = old->first});
    };
    for (const auto& [path, line] : later) {
      forget_until(&path);
      const bool is_known = old != earlier.end() && old->first == path;
      if (!is_known || old->second != line) result_.lines += portable_line(line);
      if (is_known) ++old;
    }
    forget_until(nullptr);
  }

  void advance(const Paths& earlier, Paths later) {
    write_difference(earlier, later);
    for (const auto& [path, line] : earlier) {
      const auto kept = later.find(path);
      if (kept != later.end() && kept->second == line) {
        later.erase(kept);
      } else {
        written_.erase(path);
      }
    }
    while (!later.empty()) {
      written_.erase(later.begin()->first);
      written_.insert(written_.end(), later.extract(later.begin()));
    }
  }

  Paths describe(const Snapshot& snapshot) {
    Paths paths;
    for (const auto& [path, difference] : scan(snapshot)) {
      if (difference.hidden || difference.moved_out || path == workspace_ ||
          is_only_touched(path, difference))
        continue;
      const std::optional<std::string> name = names_.name_of(path);
      if (!name) {
        if (!difference.is_directory() && !is_pinned_as_it_was(difference) &&
            !PortableNames::is_reflog_of_head(path))
          result_.transferred.left_out.insert(path);
        continue;
      }
      PortablePath& line = paths.try_emplace(paths.end(), *name)->second;
      line.path = *name;
      if (difference.before) describe_base(path, *difference.before, line);
      if (difference.after) describe_version(path, *difference.after, line);
    }
    return paths;
  }

  // As git does to a pack that has an object which it was about to write.
  static bool is_only_touched(const AbsolutePath& path, const Difference& difference) {
    return difference.is_reference() && !difference.pinned && difference.before &&
           difference.after->origin == path && difference.after->stat.mode == difference.before->stat.mode &&
           difference.after->stat.links == 1 && difference.after->xattrs.empty();
  }

  static bool is_pinned_as_it_was(const Difference& difference) {
    return difference.pinned && difference.before && difference.after &&
           difference.after->stat.same_version(difference.before->stat);
  }

  void describe_base(const AbsolutePath& path, const Base& base, PortablePath& line) {
    line.base_mode = base.stat.mode;
    line.unread = base.unread;
    line.reverted = base.reverted;
    line.pinned = base.pinned;
    line.mixed = base.mixed;
    if (base.stat.is_symlink()) line.base_target = base.target;
    if (base.pinned && !base.target.empty()) {
      const AbsolutePath work_tree(base.target);
      line.work_tree = work_tree == workspace_ ? "." : work_tree.relative_to(workspace_).value_or("");
    }
    if (!base.stat.is_regular()) return;
    line.base_size = base.stat.size;
    if (base.content != kNoContent) {
      line.base_content = stored(base.content, path);
      return;
    }
    // A digest of a masked file would not match on a machine with other placeholders.
    const bool is_masked = present_.lower().rules().masks(path);
    line.base_digest = is_masked ? 0 : base.digest;
    const std::optional<Stat> now = line.base_digest == 0 ? host::try_stat(path) : std::nullopt;
    if (!now || !present_.host_has(base, path, *now)) return;
    if (is_masked) {
      line.base_content = shown(path);
    } else if (const auto known = digests_.find(path); known != digests_.end()) {
      line.base_digest = known->second;
    } else if (const Fd file = open_shown(present_, path)) {
      line.base_digest = digests_[path] = digest_of(file.get());
    }
  }

  void describe_version(const AbsolutePath& path, const Version& version, PortablePath& line) {
    const Stat& stat = version.stat;
    if (version.origin) line.from = names_.name_of(*version.origin).value_or("");
    if (version.content != kNoContent) {
      line.content = stored(version.content, path);
    } else if (stat.is_regular() && line.from.empty()) {
      line.content = shown(version.origin.value_or(path));
      if (line.content == 0) fail("the file that became {} is gone; discard that path", path.str());
    }
    line.mode = stat.mode;
    line.xattrs = version.xattrs;
    line.size = stat.is_regular() && !version.writing ? stat.size : 0;
    if (stat.is_symlink()) line.target = version.target;
    line.link = stat.has_other_names() ? number_of(version.id) : 0;
    line.born = nanoseconds_of(stat.born);
    line.modified = nanoseconds_of(stat.modified);
    line.changed = nanoseconds_of(stat.changed);
  }

  uint64_t stored(ContentId id, const AbsolutePath& path) {
    uint64_t& number = stored_[id];
    if (number != 0) return number;
    const Fd file = present_.store().open(id);
    if (!file) {
      fail(
          "a version of {} is missing from the store; discard that path, or delete the checkpoint that has "
          "it",
          path.str());
    }
    return number = add_content(file);
  }

  // 0 if it cannot be read.
  uint64_t shown(const AbsolutePath& path) {
    uint64_t& number = shown_[path];
    if (const Fd file = number == 0 ? open_shown(present_, path) : Fd()) number = add_content(file);
    return number;
  }

  uint64_t add_content(const Fd& file) {
    if (progress_) progress_("exporting", contents_, 0);
    take_(++contents_, file.get());
    return contents_;
  }

  const Overlay& overlay_;
  const Snapshot present_;
  const AbsolutePath& workspace_;
  const PortableNames names_;
  const TakeContent& take_;
  const Progress& progress_;
  ExportedState result_;
  Paths written_;  // the state that the lines make up
  uint64_t contents_ = 0;
  std::unordered_map<ContentId, uint64_t> stored_;
  std::map<AbsolutePath, uint64_t> shown_;
  std::map<AbsolutePath, uint64_t> digests_;
};

}  // namespace

ExportedState export_staged(const Overlay& overlay, const AbsolutePath& workspace, const TakeContent& take,
                            const Progress& progress) {
  return Exporter(overlay, workspace, take, progress).run();
}

}  // namespace escrow::fs
