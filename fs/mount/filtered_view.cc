#include "fs/mount/filtered_view.h"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "fs/git/place.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

Stat shown_part(const Stat& stat) {
  return {.inode = stat.inode,
          .mode = stat.mode,
          .size = stat.size,
          .modified = stat.modified,
          .changed = stat.changed};
}

}  // namespace

FilteredView::FilteredView(std::unique_ptr<const Inspection> inspection, AbsolutePath workspace,
                           const std::set<AbsolutePath>& risky, bool for_writing)
    : inspection_(std::move(inspection)), workspace_(std::move(workspace)), for_writing_(for_writing) {
  const std::vector<Change>& changes = inspection_->set().changes;
  for (const Change& change : changes) {
    if (!change.git_data || !risky.contains(change.path)) continue;
    withheld_trees_.insert(
        git_directory_of(inspection_->snapshot(), change.path, true).value_or(change.path));
  }
  const auto note_name = [&](AbsolutePath path) {
    while (workspace_.contains(path.parent()) && changed_names_[path.parent()].emplace(path.name()).second)
      path = path.parent();
  };
  for (const Change& change : changes) {
    note_name(change.path);
    if (change.from) note_name(*change.from);
    if (risky.contains(change.path) || is_in_withheld_tree(change.path)) {
      withheld_[change.path] = change.new_mode != 0 && !S_ISDIR(change.new_mode);
      if (change.from) withheld_.emplace(*change.from, false);
      continue;
    }
    if (change.from) removed_.insert(*change.from);
    if (change.new_mode == 0) {
      removed_.insert(change.path);
    } else {
      shown_[change.path] = &change;
    }
  }
}

bool FilteredView::is_in_withheld_tree(const AbsolutePath& path) const {
  return std::ranges::any_of(withheld_trees_, [&](const AbsolutePath& top) { return top.contains(path); });
}

bool FilteredView::conceals(const AbsolutePath& path) const {
  const auto withheld = withheld_.find(path);
  return (withheld != withheld_.end() && withheld->second) || is_in_withheld_tree(path);
}

// A directory that comes or goes with its files has no change of its own.
bool FilteredView::session_has_directory(const AbsolutePath& path) const {
  const Node* node = &inspection_->snapshot().tree().root();
  AbsolutePath reached;
  for (const std::string_view name : path.components()) {
    const auto entry = node->directory->entries.find(name);
    if (entry == node->directory->entries.end()) {
      const std::optional<AbsolutePath> origin = Tree::origin_of(*node);
      const std::optional<Stat> stat =
          origin ? host::try_stat(*origin / *path.relative_to(reached)) : std::nullopt;
      return stat && stat->is_directory();
    }
    node = entry->second.node;
    if (node == nullptr || !node->directory) return false;
    reached = reached / name;
  }
  return true;
}

// What a kept directory shows was written by a command, and is never assessed.
std::optional<Stat> FilteredView::find_on_host(const AbsolutePath& path) const {
  const Lower& lower = inspection_->snapshot().lower();
  const std::optional<Stat> stat = lower.rules().source_of(path) == path ? lower.stat(path) : std::nullopt;
  return stat ? std::optional(shown_part(*stat)) : std::nullopt;
}

bool FilteredView::is_in_git_directory(const AbsolutePath& path) const {
  return git_directory_of(inspection_->snapshot(), path, true).has_value();
}

Side FilteredView::side_of(const Change& change) const {
  return for_writing_ && change.merges ? inspection_->unmerged(change) : inspection_->after(change);
}

// A renamed file whose original the person has deleted has no bytes, and must not pass for an empty file.
const Change* FilteredView::shown_at(const AbsolutePath& path) const {
  const auto shown = shown_.find(path);
  if (shown == shown_.end()) return nullptr;
  const Change& change = *shown->second;
  const bool is_gone =
      S_ISREG(change.new_mode) && inspection_->keeps_bytes(change) && !inspection_->unmerged(change).file;
  return is_gone ? nullptr : &change;
}

Stat FilteredView::describe(const Change& change) const {
  const Side side = side_of(change);
  const Node* const node = inspection_->snapshot().tree().find_staged(change.path);
  // With no node it is a file of the host's that a renamed directory took along.
  Stat stat =
      node != nullptr ? node->stat() : host::try_stat(change.from.value_or(change.path)).value_or(Stat());
  stat.mode = change.new_mode;
  stat.size = side.file ? stat_of(side.file.get()).size : side.target.size();
  return shown_part(stat);
}

std::optional<Stat> FilteredView::find(const AbsolutePath& path) const {
  if (const Change* shown = shown_at(path)) return describe(*shown);
  const std::optional<Stat> on_host = find_on_host(path);
  if (is_in_withheld_tree(path) || (on_host && withheld_.contains(path))) return on_host;
  if (!changed_names_.contains(path)) return removed_.contains(path) ? std::nullopt : on_host;
  const bool is_on_host = on_host && on_host->is_directory();
  if (shown_.contains(path)) return on_host;
  if (!session_has_directory(path))
    return is_on_host && !beneath(withheld_, path).empty() ? on_host : std::nullopt;
  if (is_on_host) return on_host;
  const Node* const node = inspection_->snapshot().tree().find_staged(path);
  return node != nullptr ? shown_part(node->stat()) : Stat{.mode = S_IFDIR | 0755};
}

std::map<std::string, Stat> FilteredView::list(const AbsolutePath& directory) const {
  std::vector<std::string> names = inspection_->snapshot().lower().candidates(directory);
  if (const auto changed = changed_names_.find(directory); changed != changed_names_.end())
    names.insert(names.end(), changed->second.begin(), changed->second.end());
  std::map<std::string, Stat> listing;
  for (const std::string& name : names) {
    if (listing.contains(name)) continue;
    if (const std::optional<Stat> stat = find(directory / name)) listing.emplace(name, *stat);
  }
  return listing;
}

Side FilteredView::open(const AbsolutePath& path) const {
  if (const Change* shown = shown_at(path)) return side_of(*shown);
  Fd file = inspection_->snapshot().lower().open_shown(path);
  if (!file) throw system_failure(EACCES, "cannot read " + path.str());
  return {S_IFREG, std::move(file)};
}

std::string FilteredView::target_of(const AbsolutePath& link) const {
  const auto shown = shown_.find(link);
  std::string target =
      shown != shown_.end() ? inspection_->after(*shown->second).target : host::read_link(link);
  if (!target.starts_with('/') && target.find("..") == std::string::npos) return target;
  const AbsolutePath end =
      shown != shown_.end() ? inspection_->destination(*shown->second) : link.parent().resolve(target);
  if (!workspace_.contains(end)) return end.str();
  return std::filesystem::path(end.str()).lexically_relative(link.parent().str());
}

}  // namespace escrow::fs
