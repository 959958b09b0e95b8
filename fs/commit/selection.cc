#include "fs/commit/selection.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "fs/git/place.h"
#include "fs/git/work_trees.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

class Selector {
 public:
  Selector(const Snapshot& snapshot, const Differences& differences, Purpose purpose, Reach reach)
      : snapshot_(snapshot), differences_(differences), purpose_(purpose), reach_(reach) {}

  void name(const AbsolutePath& path) {
    const auto listed = [&](const auto& each) {
      return !each.second.hidden && (each.second.live() || is_shared_rename(each.first, each.second));
    };
    const auto found = differences_.find(path);
    if ((found == differences_.end() || !listed(*found)) &&
        std::ranges::none_of(beneath(differences_, path), listed)) {
      fail_usage("nothing is staged at {}: `escrow status` lists what is", path.str());
    }
    reach_ == Reach::alone ? add(path) : add_tree(path);
  }

  void take(const AbsolutePath& path) { add_tree(path); }

  // From now on, one name of a file with hard links takes along the others.
  void keep_links_together() {
    for (const auto& [path, difference] : differences_) {
      if (difference.after && !difference.is_directory() &&
          (difference.after->stat.has_other_names() || difference.after->shared))
        linked_.emplace(difference.after->id, path);
    }
  }

  std::set<AbsolutePath> finish() && {
    do {
      while (!unvisited_.empty()) {
        const AbsolutePath path = std::move(unvisited_.back());
        unvisited_.pop_back();
        add_companions(path, differences_.at(path));
      }
      add_emptied_directories();
    } while (!unvisited_.empty());
    return std::move(chosen_);
  }

 private:
  // A rename that the host has too is no change, but hides the host's entry until it is discarded.
  bool is_shared_rename(const AbsolutePath& path, const Difference& difference) const {
    return purpose_ == Purpose::discard && difference.verdict == Verdict::moot && !difference.pinned &&
           difference.after && difference.after->origin && *difference.after->origin != path &&
           !host::try_stat(*difference.after->origin);
  }

  void add(const AbsolutePath& path) {
    if (differences_.contains(path) && chosen_.insert(path).second) unvisited_.push_back(path);
  }

  void add_tree(const AbsolutePath& top) {
    if (!trees_.insert(top).second) return;
    add(top);
    for (const auto& [path, difference] : beneath(differences_, top)) add(path);
  }

  // Whether the path is a directory on the side that is being left, and on the side that is being taken.
  std::pair<bool, bool> directory_sides(const Difference& difference) const {
    if (purpose_ == Purpose::commit) return {difference.host_is_directory(), difference.is_directory()};
    return {difference.is_directory(), difference.was_directory()};
  }

  void add_companions(const AbsolutePath& path, const Difference& difference) {
    if (difference.after && linked_.contains(difference.after->id)) {
      for (auto [at, last] = linked_.equal_range(difference.after->id); at != last; ++at) add(at->second);
      if (difference.is_reference()) add(*difference.after->origin);
    }
    if (difference.verdict == Verdict::same) return;
    if (difference.from) add(*difference.from);
    if (difference.to) add(*difference.to);
    if (is_shared_rename(path, difference)) add_tree(*difference.after->origin);
    const auto [leaves_directory, takes_directory] = directory_sides(difference);
    if (leaves_directory && !takes_directory) add_tree(path);

    const bool needs_parent =
        purpose_ == Purpose::commit ? difference.after.has_value() : static_cast<bool>(difference.before);
    if (const auto parent = differences_.find(path.parent()); needs_parent && parent != differences_.end()) {
      if (!directory_sides(parent->second).first) add(parent->first);
    }
    const std::optional<GitPlace> place = git_place_of(snapshot_, differences_, path);
    if (place && (place->part != GitPart::setting || difference.pinned)) add_repository(place->repository);
    if (purpose_ != Purpose::commit) return;
    if (const std::optional<AbsolutePath> record = new_record_of(snapshot_, differences_, path))
      add(*record / "HEAD");
  }

  void add_repository(const AbsolutePath& repository) {
    if (reach_ == Reach::beneath) return add_tree(repository);
    if (!repositories_.insert(repository).second) return;
    // A pin goes as a whole.
    if (const auto top = differences_.find(repository); top != differences_.end() && top->second.pinned)
      add(repository);
    for (const auto& [path, difference] : beneath(differences_, repository)) {
      const std::optional<GitPlace> place = git_place_of(snapshot_, differences_, path);
      if (difference.pinned || (place && place->part != GitPart::setting)) add(path);
    }
  }

  // A directory that comes or goes is listed only through its contents, and so follows them.
  void add_emptied_directories() {
    for (const auto& [path, difference] : std::views::reverse(differences_)) {
      if (difference.was_directory() == difference.is_directory() || (difference.before && difference.after))
        continue;
      bool any = false;
      bool all = true;
      for (const auto& [below, inner] : beneath(differences_, path)) {
        if (!inner.live() || inner.hidden) continue;
        (chosen_.contains(below) ? any : all) = chosen_.contains(below);
      }
      if (any && all) add_tree(path);
    }
  }

  const Snapshot& snapshot_;
  const Differences& differences_;
  Purpose purpose_;
  Reach reach_;
  std::multimap<NodeId, AbsolutePath> linked_;
  std::set<AbsolutePath> repositories_;
  std::set<AbsolutePath> chosen_;
  std::set<AbsolutePath> trees_;
  std::vector<AbsolutePath> unvisited_;
};

}  // namespace

Differences select(const Snapshot& snapshot, Differences& differences, const std::vector<AbsolutePath>& paths,
                   Purpose purpose, Reach reach) {
  if (paths.empty()) return std::exchange(differences, {});
  Selector selector(snapshot, differences, purpose, reach);
  for (const AbsolutePath& path : paths) selector.name(path);
  Differences chosen;
  for (const AbsolutePath& path : std::move(selector).finish()) chosen.insert(differences.extract(path));
  return chosen;
}

std::vector<Conflict> withhold_busy(const Snapshot& snapshot, Differences& chosen, Differences& staying) {
  std::map<AbsolutePath, std::string> busy;
  for (const auto& [path, difference] : chosen) {
    if (!difference.after || difference.is_directory()) continue;
    const bool is_lock = !difference.before && path.name().ends_with(".lock");
    const bool is_open = difference.after->writing && difference.live();
    const std::optional<std::string_view> operation =
        difference.before ? std::nullopt : git_operation_of(path);
    const std::optional<GitPlace> place =
        is_lock || is_open || operation ? git_place_of(snapshot, chosen, path) : std::nullopt;
    if (place && operation && place->part == GitPart::work_state) {
      busy.try_emplace(place->repository, fmt::format("git is in the middle of {}", *operation));
    } else if (place && (is_lock || is_open)) {
      busy.try_emplace(place->repository,
                       fmt::format("git is at work in it, on {}", *path.relative_to(place->repository)));
    } else if (is_open) {
      busy.try_emplace(path, "it is open for writing");
    }
  }
  if (busy.empty()) return {};
  // The host keeps what it has there, as after a discard.
  Selector selector(snapshot, chosen, Purpose::discard, Reach::beneath);
  selector.keep_links_together();
  std::vector<Conflict> withheld;
  for (auto& [path, reason] : busy) {
    selector.take(path);
    withheld.push_back({path, std::move(reason)});
  }
  for (const AbsolutePath& path : std::move(selector).finish()) staying.insert(chosen.extract(path));
  return withheld;
}

}  // namespace escrow::fs
