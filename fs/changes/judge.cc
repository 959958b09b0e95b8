#include "fs/changes/judge.h"

#include <cstring>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "fs/changes/merge.h"
#include "fs/git/index.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

bool equivalent(const AbsolutePath& path, const Fd& first, const Fd& second) {
  return first && second && equivalent_contents(path, first.get(), second.get());
}

class Judge {
 public:
  Judge(const Snapshot& snapshot, Differences& differences, bool merging)
      : snapshot_(snapshot), differences_(differences), merging_(merging) {}

  void run(const Progress& progress) {
    uint64_t done = 0;
    const auto report = [&](std::string_view activity) {
      if (progress) progress(activity, done, differences_.size());
      ++done;
    };
    const std::vector<Sighting> sightings = sight_all();
    for (auto& [path, difference] : differences_) {
      examine(path, difference, sightings[done]);
      report("examining");
    }
    done = 0;
    for (auto& [path, difference] : differences_) {
      report("comparing");
      see_through_rewrite(path, difference);
    }
    // What `add_strangers` inserts sorts later, and has its verdict.
    for (auto& [path, difference] : differences_) {
      if (difference.verdict == Verdict::same && command_changed(path, difference)) decide(path, difference);
      if (difference.live()) check_xattrs(path, difference);
      if (difference.live() && difference.host_is_directory() && !difference.is_directory())
        add_strangers(path);
    }
  }

 private:
  // What was found of a path ahead of its turn. A host file that is missing is looked for again.
  struct Sighting {
    std::optional<Stat> host;
    std::optional<Stat> stored;
  };

  std::vector<Sighting> sight_all() const {
    std::vector<Sighting> sightings(differences_.size());
    in_parallel(sightings.size(), [&](size_t begin, size_t end) {
      auto each = std::next(differences_.begin(), begin);
      for (size_t i = begin; i < end; ++i, ++each) {
        const auto& [path, difference] = *each;
        if (!difference.after || difference.after->content == kNoContent) continue;
        if (difference.before) sightings[i].host = host::try_stat(path);
        sightings[i].stored = snapshot_.store().stat(difference.after->content);
      }
    });
    return sightings;
  }

  void examine(const AbsolutePath& path, Difference& difference, const Sighting& seen) {
    const auto parent = differences_.find(path.parent());
    if (parent == differences_.end() || parent->second.host_is_directory()) {
      difference.host = seen.host ? seen.host : host::try_stat(path);
      if (!difference.host && !host::is_absence(errno)) {
        difference.contest(fmt::format("it cannot be examined: {}", std::strerror(errno)));
        difference.unforceable = true;
      }
    }
    // A directory that the command made does not need the person's, though it has shown their files.
    if (!difference.host && difference.was_directory() && difference.is_directory() &&
        difference.after->stat.device == 0) {
      difference.before.reset();
    }
    difference.host_changed = difference.before && difference.host
                                  ? !snapshot_.host_has(*difference.before, path, *difference.host)
                                  : difference.before || difference.host;
    if (is_moved_back(path, difference)) {
      difference.before.reset();
      difference.host_changed = static_cast<bool>(difference.host);
    }
    if (difference.after && difference.after->content != kNoContent) check_content(difference, seen.stored);
  }

  void check_content(Difference& difference, const std::optional<Stat>& stored) const {
    uint64_t& size = difference.after->stat.size;
    if (stored && (stored->size >= size || difference.after->writing)) {
      // It is whole.
    } else if (snapshot_.is_outdated()) {
      if (!stored) difference.settle(Verdict::moot);  // the command is running, and has just removed it
    } else if (stored) {
      difference.damaged = true;
      difference.contest(fmt::format("its staged content is damaged: {} of {} are left",
                                     with_commas(stored->size), counted(size, "byte")));
    } else {
      difference.contest("its staged content is missing from the store");
      difference.unforceable = difference.damaged = true;
    }
    if (stored) size = stored->size;
  }

  // A file that was written, and has the bytes that it began with, is still the host's file.
  void see_through_rewrite(const AbsolutePath& path, Difference& difference) const {
    if (!difference.after || difference.after->content == kNoContent || !difference.after->origin ||
        difference.pinned)
      return;
    const auto source = differences_.find(*difference.after->origin);
    if (source == differences_.end() || source->second.host_changed || !source->second.before) return;
    if (source->second.before->stat.size != difference.after->stat.size) return;
    const Fd old = open_before(snapshot_, source->first, source->second);
    const Fd fresh = open_after(snapshot_, difference);
    if (!old || !fresh || !same_contents(old.get(), fresh.get())) return;
    if (source->first != path) difference.own_copy = difference.after->content;
    difference.after->content = kNoContent;
  }

  // The person has moved the file away, and the command has moved it back.
  static bool is_moved_back(const AbsolutePath& path, const Difference& difference) {
    return difference.is_reference() && difference.before && difference.host_changed &&
           difference.after->origin != path && !difference.before->stat.has_other_names() &&
           difference.after->stat.same_file(difference.before->stat);
  }

  static bool is_in_place(const AbsolutePath& path, const Difference& difference) {
    return difference.is_reference() && difference.before &&
           (difference.after->origin == path || difference.after->stat.same_file(difference.before->stat));
  }

  bool command_changed(const AbsolutePath& path, const Difference& difference) const {
    const auto& [before, after] = std::tie(difference.before, difference.after);
    if (!before || !after) return before || after;
    if (before->stat.mode != after->stat.mode || after->xattrs.would_change(path)) return true;
    if (difference.is_directory() || is_in_place(path, difference)) return false;
    if (difference.pinned && after->stat.same_version(before->stat)) return false;
    // Which names share an inode is part of the tree.
    const bool same_inode = after->origin && after->stat.same_file(before->stat);
    if (!same_inode && (before->stat.links > 1 || after->stat.links > 1)) return true;
    if (same_inode && after->stat.links > before->stat.links) return true;
    if (!after->stat.is_regular()) return before->target != after->target;
    if (before->stat.size != after->stat.size && !is_git_index(path)) return true;
    return !equivalent(path, open_before(snapshot_, path, difference), open_after(snapshot_, difference));
  }

  bool host_has_after(const AbsolutePath& path, const Difference& difference) const {
    const auto& [after, host] = std::tie(difference.after, difference.host);
    if (!after || !host) return !after && !host;
    if (after->stat.mode != host->mode || after->xattrs.would_change(path)) return false;
    if (host->is_symlink()) return host::read_link(path) == after->target;
    // Both sides have renamed it alike.
    if (after->refers_to_host() && after->origin != path && host->same_file(after->stat)) return true;
    return !host->is_regular() ||
           equivalent(path, open_shown(snapshot_, path), open_after(snapshot_, difference));
  }

  void decide(const AbsolutePath& path, Difference& difference) const {
    const auto& [before, after, host] = std::tie(difference.before, difference.after, difference.host);
    if (difference.is_directory() && difference.host_is_directory()) {
      if (!difference.was_directory() && after->xattrs.would_change(path)) {
        after->stat.mode = host->mode;  // both made it, and the person's mode stays
        return difference.settle(Verdict::apply);
      }
      const bool differs = host->mode != after->stat.mode || after->xattrs.would_change(path);
      difference.settle(difference.was_directory() && differs ? Verdict::apply : Verdict::moot);
      return;
    }
    const bool unread = before && before->unread && !is_in_place(path, difference);
    if ((difference.host_changed || unread) && host_has_after(path, difference)) {
      difference.settle(Verdict::moot);
    } else if (unread) {
      difference.contest(
          "you changed it after the agent read it, and what overwrote it did not read it again");
    } else if (difference.host_changed) {
      decide_both_changed(path, difference);
    } else {
      difference.settle(Verdict::apply);
    }
    if (difference.live() && !is_in_place(path, difference)) check_source(difference);
    if (difference.live() && host && after && !(difference.hidden && before) && is_hidden(path, *host)) {
      difference.contest("a hidden file is in its place");
      difference.unforceable = true;
    }
  }

  void decide_both_changed(const AbsolutePath& path, Difference& difference) const {
    const auto& [before, after, host] = std::tie(difference.before, difference.after, difference.host);
    if (!before) {
      difference.contest("you and the agent both created it");
    } else if (!after) {
      difference.contest("you changed it, and the agent deleted or renamed it");
    } else if (!host) {
      difference.contest("you deleted it, and the agent changed it");
      difference.unforceable = after->refers_to_host() && after->origin == path;
    } else if (host->type() != before->stat.type()) {
      difference.contest("you replaced it with another kind of file, and the agent changed it");
      difference.unforceable = after->refers_to_host() && after->origin == path;
    } else if (is_in_place(path, difference) && before->stat.mode == after->stat.mode) {
      difference.settle(Verdict::apply);  // only its attributes, which go with any bytes
    } else if (is_in_place(path, difference)) {
      difference.contest("you edited it, and the agent changed its mode");
    } else if (auto merged =
                   merging_ ? merge_sides(snapshot_, path, difference, Clashes::refuse) : std::nullopt) {
      difference.settle(Verdict::merge);
      difference.bytes = std::move(merged);
    } else {
      difference.contest("you and the agent both edited it");
    }
  }

  // A renamed file has no bytes but the host's.
  void check_source(Difference& difference) const {
    if (!difference.after || !difference.after->refers_to_host()) return;
    const auto source = differences_.find(*difference.after->origin);
    if (source != differences_.end() && !source->second.host_changed) return;
    const bool is_parted = source == differences_.end();
    const bool gone = is_parted || !source->second.host || !source->second.host->is_regular();
    const std::string_view fate = is_parted && host::try_stat(*difference.after->origin)
                                      ? "and that half of the rename is not staged"
                                  : gone ? "which you have since deleted"
                                         : "which you have since edited";
    difference.contest(fmt::format("the agent took it from {}, {}", difference.after->origin->name(), fate));
    difference.unforceable = gone;
  }

  void check_xattrs(const AbsolutePath& path, Difference& difference) const {
    if (!difference.after || difference.after->xattrs.empty()) return;
    const auto source = differences_.find(difference.after->origin.value_or(path));
    if (source == differences_.end()) return;
    const auto& [before, host] = std::tie(source->second.before, source->second.host);
    // A new file does not know what the one that it replaces had.
    if (!host || (!difference.after->origin && before && before->stat.same_version(*host))) return;
    const std::optional<std::string> name = difference.after->xattrs.find_clash(source->first);
    difference.xattr_clash = name.has_value();
    if (name && difference.verdict != Verdict::conflict)
      difference.contest(fmt::format("you and the agent both changed its attribute {}", *name));
  }

  bool is_hidden(const AbsolutePath& path, const Stat& stat) const {
    return snapshot_.lower().class_of(path, stat.is_directory()) != rules::FileClass::stage;
  }

  void add_strangers(const AbsolutePath& directory) {
    for (const host::Name& each : host::list(directory)) {
      const AbsolutePath path = directory / each.name;
      const std::optional<Stat> stat = differences_.contains(path) ? std::nullopt : host::stat(path);
      if (!stat) continue;
      Difference& stranger = differences_[path] = {.host = stat, .host_changed = true, .synthetic = true};
      if (is_hidden(path, *stat)) {
        stranger.hidden = true;
        stranger.settle(Verdict::moot);
      } else {
        stranger.contest("you created it in a directory that the agent deleted");
      }
    }
  }

  const Snapshot& snapshot_;
  Differences& differences_;
  bool merging_;
};

}  // namespace

void judge(const Snapshot& snapshot, Differences& differences, bool merging, const Progress& progress) {
  Judge(snapshot, differences, merging).run(progress);
}

}  // namespace escrow::fs
