#include <ranges>

#include "base/error.h"
#include "fs/changes/database_files.h"
#include "fs/changes/files_in_use.h"
#include "fs/changes/judge.h"
#include "fs/changes/masked_files.h"
#include "fs/changes/renames.h"
#include "fs/git/directory.h"
#include "fs/git/work_trees.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

// Makes the directory `path` part of the commit, if the host has none there.
void require_directory(const Snapshot& snapshot, Differences& differences, const AbsolutePath& path) {
  auto found = differences.find(path);
  if (found == differences.end()) {
    const std::optional<Stat> host = host::stat(path);
    if (host && host->is_directory()) return;
    const Version made{.stat = {.mode = S_IFDIR | 0755, .links = 2}};
    found = differences.emplace(path, Difference{.after = made, .host = host, .synthetic = true}).first;
  }
  Difference& directory = found->second;
  if (directory.host_is_directory() || (directory.live() && directory.is_directory())) return;
  if (!directory.is_directory()) directory.after = {.stat = {.mode = S_IFDIR | 0755, .links = 2}};
  // Git removes its own directories when they are empty.
  const std::optional<AbsolutePath> git = git_directory_of(snapshot, path, true);
  if (!directory.host && git && *git != path) {
    directory.settle(Verdict::apply);
  } else {
    directory.contest(directory.host ? "you replaced this directory" : "you deleted this directory");
  }
  require_directory(snapshot, differences, path.parent());
}

void inherit_conflicts(Differences& differences) {
  for (const auto& [path, directory] : differences) {
    if (directory.verdict != Verdict::conflict || !directory.is_directory()) continue;
    if (directory.xattr_clash && (directory.host_is_directory() || (!directory.host && !directory.before)))
      continue;
    for (auto& [below, difference] : beneath(differences, path)) {
      if (!difference.live() || !difference.after || difference.verdict == Verdict::conflict) continue;
      difference.contest(
          fmt::format("you {} the directory {}", directory.host ? "replaced" : "deleted", path.name()));
    }
  }
}

void keep_occupied_directories(Differences& differences) {
  for (const auto& [path, difference] : std::views::reverse(differences)) {
    if (!difference.host || difference.live()) continue;
    const auto parent = differences.find(path.parent());
    if (parent == differences.end() || !parent->second.live() || parent->second.is_directory()) continue;
    if (parent->second.after) {
      parent->second.contest("the directory in its place holds hidden files");
      parent->second.unforceable = true;
    } else {
      parent->second.settle(Verdict::moot);
    }
  }
}

void pair_renames(Differences& differences) {
  for (auto& [path, target] : differences) {
    if (!target.live() || !target.after || !target.after->origin) continue;
    if (target.is_directory() ? !target.hidden : target.before && !target.was_directory()) continue;
    const auto found = differences.find(*target.after->origin);
    if (found == differences.end() || found->first == path) continue;
    Difference& source = found->second;
    if (!source.before || source.to || (source.after && !source.is_directory())) continue;
    if (source.verdict == Verdict::same || (!source.live() && target.after->content != kNoContent)) continue;
    source.to = path;
    target.from = found->first;
  }
}

}  // namespace

void reconcile(const Snapshot& snapshot, Differences& differences) {
  for (const auto& [path, difference] : differences) {
    if (difference.live() && difference.after && !difference.host) {
      require_directory(snapshot, differences, path.parent());
    }
  }
  inherit_conflicts(differences);
  keep_occupied_directories(differences);
  pair_renames(differences);
}

Survey survey(const Snapshot& snapshot, std::string_view session, const Progress& progress) {
  Survey found{scan(snapshot)};
  judge(snapshot, found.differences, true, progress);
  found.branches = settle_with_work_trees(snapshot, found.differences, session);
  reconcile(snapshot, found.differences);
  for (auto& [path, reason] : find_lost_credentials(snapshot, found.differences)) {
    Difference& difference = found.differences.at(path);
    if (difference.verdict != Verdict::conflict) difference.contest(std::move(reason));
  }
  contest_database_files(found.differences);
  contest_files_in_use(found.differences);
  pair_edited_renames(snapshot, found.differences);
  return found;
}

}  // namespace escrow::fs
