#include "fs/commit/rebase.h"

#include <map>
#include <set>
#include <tuple>

#include "base/error.h"
#include "fs/git/place.h"
#include "fs/overlay/contents.h"

namespace escrow::fs {
namespace {

// Keeps the later state's inodes apart from those that stay of the earlier one.
constexpr uint64_t kLaterInode = uint64_t{1} << 63;

const Difference* difference_at(const Differences& differences, const AbsolutePath& path) {
  const auto found = differences.find(path);
  return found == differences.end() ? nullptr : &found->second;
}

// A write gives it another content, since the earlier one is frozen.
bool is_same_version(const Version& first, const Version& second) {
  const auto essence = [](const Version& each) {
    return std::tie(each.stat.mode, each.stat.modified, each.content, each.origin, each.target, each.xattrs);
  };
  return essence(first) == essence(second);
}

bool is_same_base(const Base& first, const Base& second) {
  const auto essence = [](const Base& each) {
    return std::tie(each.stat.inode, each.stat.modified, each.unread, each.pinned, each.mixed);
  };
  return essence(first) == essence(second);
}

bool is_same_difference(const Difference* first, const Difference* second) {
  if (first == nullptr || second == nullptr) return first == second;
  return (first->after && second->after ? is_same_version(*first->after, *second->after)
                                        : !first->after && !second->after) &&
         (first->before && second->before ? is_same_base(*first->before, *second->before)
                                          : !first->before && !second->before);
}

class Rebaser {
 public:
  Rebaser(const StagedOverTime& staged, const Differences& chosen, const Edits& edits, Differences& staying)
      : earlier_(staged.earlier),
        later_(staged.later),
        chosen_(chosen),
        edits_(edits),
        staying_(staying),
        changed_(staged.kept) {}

  void run() && {
    find_changed();
    if (changed_.empty()) return;
    find_new_homes();
    for (const AbsolutePath& path : changed_) {
      Difference rebased = later_at(path);
      if (is_committed(path)) rebased.before = new_base(path, rebased);
      if (is_committed(path) && rebased.after && earlier_.at(path).after &&
          rebased.after->stat.born == earlier_.at(path).after->stat.born) {
        rebased.after->xattrs.rebase_on(earlier_.at(path).after->xattrs);
      }
      if (rebased.after) rebased.after->id = NodeId{number_of(rebased.after->id) | kLaterInode};
      if (rebased.before || rebased.after) {
        staying_[path] = std::move(rebased);
      } else {
        staying_.erase(path);
      }
    }
    for (const AbsolutePath& path : changed_) {
      if (const auto found = staying_.find(path); found != staying_.end() && found->second.after)
        move_origin(path, found->second);
    }
  }

 private:
  // Where the host has a file that was elsewhere.
  struct Home {
    AbsolutePath path;
    Stat stat;
    bool is_merged = false;
  };

  void find_changed() {
    for (const Differences* side : {&earlier_, &later_}) {
      for (const auto& [path, difference] : *side) {
        if (!is_same_difference(difference_at(earlier_, path), difference_at(later_, path)))
          changed_.insert(path);
      }
    }
    add_other_names(earlier_);
    add_other_names(later_);
    for (const AbsolutePath& path : std::set(changed_)) {
      const Difference* now = difference_at(later_, path);
      if (now == nullptr || !now->after) continue;
      for (AbsolutePath above = path.parent(); later_.contains(above) && changed_.insert(above).second;)
        above = above.parent();
    }
    // Git's HEAD, index and refs stay pinned together or not at all.
    for (const auto& [path, difference] : later_) {
      if (!difference.before || !difference.before->pinned || !changed_.contains(path)) continue;
      for (const auto& [below, inner] : beneath(later_, path)) {
        if (inner.pinned) changed_.insert(below);
      }
    }
  }

  void add_other_names(const Differences& side) {
    std::set<NodeId> inodes;
    for (const auto& [path, difference] : side) {
      if (difference.after && changed_.contains(path)) inodes.insert(difference.after->id);
    }
    for (const auto& [path, difference] : side) {
      if (difference.after && inodes.contains(difference.after->id)) changed_.insert(path);
    }
  }

  // Whether the host has what the earlier state had at `path`, or a merge of it.
  bool is_committed(const AbsolutePath& path) const {
    return edits_.contains(path) && earlier_.contains(path) && !chosen_.at(path).synthetic;
  }

  // Where the bytes of each host file that the earlier state used are from now on.
  void find_new_homes() {
    for (const auto& [path, difference] : earlier_) {
      if (!difference.after || !difference.after->origin || difference.is_directory()) continue;
      const Difference* stays = difference_at(staying_, path);
      if (is_committed(path) && edits_.at(path).result) {
        moved_[*difference.after->origin] = {path, *edits_.at(path).result,
                                             static_cast<bool>(chosen_.at(path).bytes)};
      } else if (is_untouched_link(path, difference)) {
        moved_.try_emplace(*difference.after->origin, Home{path, difference.before->stat});
      } else if (difference.is_reference() && stays != nullptr && stays->after &&
                 stays->after->content != kNoContent) {
        copied_.emplace(*difference.after->origin, stays->after->content);
      }
    }
  }

  // Whether it is another name on the host of a file whose first name the commit has removed.
  bool is_untouched_link(const AbsolutePath& path, const Difference& difference) const {
    return difference.is_reference() && difference.before && !edits_.contains(path) &&
           edits_.contains(*difference.after->origin) &&
           difference.before->stat.same_file(difference.after->stat);
  }

  // A path that the later state does not mention is absent, or shows the host's entry: that of a directory
  // that was renamed and has its name back, say.
  Difference later_at(const AbsolutePath& path) const {
    if (const Difference* now = difference_at(later_, path)) return *now;
    const Boxed<Base>& base = earlier_.at(path).before;
    if (!is_committed(path) || !base || !shows_host(path.parent())) return {};
    const NodeId id{(uint64_t{1} << 58) | base->stat.inode};
    return {.after = Version{.id = id, .stat = base->stat, .origin = path, .target = base->target}};
  }

  bool shows_host(const AbsolutePath& directory) const {
    if (const Difference* now = difference_at(later_, directory))
      return now->is_directory() && now->after->origin == directory;
    return directory.is_root() || shows_host(directory.parent());
  }

  Boxed<Base> new_base(const AbsolutePath& path, const Difference& now) const {
    const std::optional<Stat>& result = edits_.at(path).result;
    const Difference& then = earlier_.at(path);
    if (!result || !then.after) return {};
    // Of a file that was taken in part, the commit has worked out the base.
    if (const Difference* rest = difference_at(staying_, path); rest != nullptr && rest->before)
      return rest->before;

    // After a merge the host has edits that the command never saw. They stay edits, to be merged again.
    Base base{.stat = chosen_.at(path).bytes ? then.after->stat : *result,
              .content = then.after->content,
              .target = then.after->target};
    base.stat.mode = then.after->stat.mode;
    const Difference* source = then.is_reference() ? difference_at(later_, *then.after->origin) : nullptr;
    if (source != nullptr && source->before) {
      if (source->before->stat.same_bytes(*result)) base.content = source->before->content;
      base.unread = source->before->unread;
    }
    if (now.before && now.before->pinned && result->is_directory()) {
      base = *now.before;
      base.stat = *result;
    }
    return base;
  }

  void move_origin(const AbsolutePath& path, Difference& difference) const {
    Version& version = *difference.after;
    if (!version.origin || (difference.is_directory() && !difference.hidden)) return;
    const AbsolutePath origin = *version.origin;
    const auto moved = moved_.find(origin);
    if (moved != moved_.end() && (version.content != kNoContent || !moved->second.is_merged)) {
      const Stat& now = moved->second.stat;
      version.origin = moved->second.path;
      version.shared = version.shared && now.has_other_names();
      std::tie(version.stat.device, version.stat.inode, version.stat.born) =
          std::tie(now.device, now.inode, now.born);
      return;
    }
    const Difference* source = difference_at(staying_, origin);
    if (!edits_.contains(origin) && (difference.hidden || (source != nullptr && source->before))) return;
    if (const AbsolutePath* other = difference.is_reference() ? find_untouched_name(version) : nullptr) {
      version.origin = *other;
      return;
    }
    if (difference.hidden || version.refers_to_host()) {
      const auto copied = copied_.find(origin);
      if (copied == copied_.end())
        throw Error(fmt::format("the command moved {} during the commit; try again", path.str()), EAGAIN);
      version.content = copied->second;
    }
    version.origin.reset();
  }

  // A name that the host still has for a hard link, after the commit has removed its first.
  const AbsolutePath* find_untouched_name(const Version& version) const {
    if (!version.shared) return nullptr;
    for (const auto& [path, difference] : staying_) {
      if (difference.before && difference.before->stat.same_file(version.stat) && !edits_.contains(path))
        return &path;
    }
    return nullptr;
  }

  const Differences& earlier_;
  const Differences& later_;
  const Differences& chosen_;
  const Edits& edits_;
  Differences& staying_;
  std::set<AbsolutePath> changed_;
  std::map<AbsolutePath, Home> moved_;        // by origin
  std::map<AbsolutePath, ContentId> copied_;  // by origin: the copy that stays staged
};

}  // namespace

std::set<AbsolutePath> find_own_checkouts(const Snapshot& snapshot, const Differences& chosen) {
  std::set<AbsolutePath> kept;
  for (const AbsolutePath& pin : snapshot.tree().pins()) {
    const Difference* head = difference_at(chosen, pin / "HEAD");
    if (head == nullptr || head->verdict != Verdict::moot || head->dropped) continue;
    const Fd own = open_after(snapshot, *head);
    const Fd persons = open_host(pin / "HEAD");
    if (!own || !persons || same_contents(own.get(), persons.get())) continue;
    kept.insert(pin);
    for (const auto& [path, difference] : beneath(chosen, pin)) {
      if (difference.verdict == Verdict::moot &&
          git_place_of(snapshot, chosen, path).value_or(GitPlace()).part != GitPart::object)
        kept.insert(path);
    }
  }
  return kept;
}

void rebase(const StagedOverTime& staged, const Differences& chosen, const Edits& edits,
            Differences& staying) {
  Rebaser(staged, chosen, edits, staying).run();
}

}  // namespace escrow::fs
