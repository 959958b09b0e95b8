#include "fs/git/work_trees.h"

#include <algorithm>
#include <climits>

#include "base/file.h"
#include "base/text.h"
#include "fs/git/directory.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

using Place = NewWorkTree::Place;

// The path that follows `prefix` in a file of one line, which lies in `directory`.
std::optional<AbsolutePath> path_in(const Fd& file, const AbsolutePath& directory,
                                    std::string_view prefix = "") {
  std::string text = file ? read_at(file.get(), 0, PATH_MAX, "a work tree's record") : "";
  if (text.ends_with('\n')) text.pop_back();
  if (!text.starts_with(prefix) || text.size() == prefix.size() || text.find('\0') != std::string::npos)
    return std::nullopt;
  const std::string_view name = std::string_view(text).substr(prefix.size());
  // Git would follow a symlink before a "..", so only leading ones can be resolved by the text alone.
  if (name.find("/..", name.starts_with('/') ? 0 : name.find_first_not_of("./")) != std::string_view::npos)
    return std::nullopt;
  return directory.resolve(name);
}

std::optional<AbsolutePath> staged_path_in(const Snapshot& snapshot, const Differences& differences,
                                           const AbsolutePath& file, std::string_view prefix = "") {
  const auto found = differences.find(file);
  if (found == differences.end()) return std::nullopt;
  return path_in(open_after(snapshot, found->second), file.parent(), prefix);
}

// The records whose `gitdir` file the command wrote or removed.
std::vector<AbsolutePath> changed_records(const Snapshot& snapshot, const Differences& differences) {
  std::vector<AbsolutePath> records;
  for (const auto& [path, difference] : differences) {
    if (!path.str().ends_with("/gitdir")) continue;
    // One that was pruned and made again for the same folder has the same text.
    if (difference.verdict == Verdict::same && (!difference.after || difference.after->origin)) continue;
    const AbsolutePath folder = path.parent().parent();
    const std::optional<GitPlace> place = git_place_of(snapshot, differences, path);
    if (!place || folder != place->repository / "worktrees") continue;
    // A repository that is removed or renamed as a whole takes its records along.
    const auto top = differences.find(place->repository);
    if (top == differences.end() ||
        (top->second.is_directory() && top->second.after->origin.value_or(top->first) == top->first)) {
      records.push_back(path.parent());
    }
  }
  return records;
}

bool is_staged(const Snapshot& snapshot, const AbsolutePath& path) {
  return snapshot.lower().class_of(path, false) == rules::FileClass::stage;
}

Place place_of(const Snapshot& snapshot, const Differences& differences, const AbsolutePath& gitfile) {
  if (!is_staged(snapshot, gitfile))
    return snapshot.tree().find_staged(gitfile) != nullptr ? Place::session : Place::gone;
  const auto found = differences.find(gitfile);
  const bool exists =
      found != differences.end() ? found->second.after.has_value() : host::try_stat(gitfile).has_value();
  return exists ? Place::staged : Place::gone;
}

// Whether the host's record is of a work tree that exists, and that the command cannot have removed.
bool is_out_of_reach(const Snapshot& snapshot, const AbsolutePath& record) {
  const std::optional<AbsolutePath> gitfile = path_in(open_host(record / "gitdir"), record);
  const std::optional<AbsolutePath> real = gitfile ? real_path(*gitfile) : std::nullopt;
  return real && (!is_staged(snapshot, *real) || *real != *gitfile);
}

// Each line of HEAD's log begins with the commit that was left and the one that was reached.
std::string missed_commit(const Snapshot& snapshot, const Differences& differences,
                          const AbsolutePath& record) {
  const auto log = differences.find(record / "logs/HEAD");
  const Fd file = log != differences.end() ? open_after(snapshot, log->second) : Fd();
  if (!file) return "";
  const std::string text =
      read_at(file.get(), 0, std::min(stat_of(file.get()).size, kLargestMerge), "a ref's log");
  std::string_view reached;
  std::string_view missed;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() < 2) continue;
    if (!reached.empty() && words[0] != reached) missed = words[0];
    reached = words[1];
  }
  return std::string(missed);
}

// Moves `top` and all beneath it.
void move_tree(Differences& from, const AbsolutePath& top, Differences& to) {
  to.insert(from.extract(top));
  const auto inner = beneath(from, top);
  for (auto each = inner.begin(); each != inner.end();) to.insert(from.extract(each++));
}

void drop(Difference& difference) {
  if (difference.live()) difference.settle(Verdict::moot);
}

// Without a work tree's record, git takes what only its HEAD and its index name for garbage.
void keep_objects(const Snapshot& snapshot, Differences& differences, const AbsolutePath& repository) {
  for (auto& [path, difference] : beneath(differences, repository)) {
    const std::optional<GitPlace> place = git_place_of(snapshot, differences, path);
    if (!difference.after && place && place->part == GitPart::object) drop(difference);
  }
}

}  // namespace

std::vector<NewWorkTree> find_new_work_trees(const Snapshot& snapshot, const Differences& differences) {
  std::vector<NewWorkTree> trees;
  for (const AbsolutePath& record : changed_records(snapshot, differences)) {
    const std::optional<AbsolutePath> gitfile = staged_path_in(snapshot, differences, record / "gitdir");
    if (!gitfile) continue;
    const Place place = place_of(snapshot, differences, *gitfile);
    // The host's own record, rewritten for a staged folder, is that of a work tree that was moved.
    if (place != Place::staged || !differences.at(record / "gitdir").before)
      trees.push_back({gitfile->parent(), record, place, missed_commit(snapshot, differences, record)});
  }
  return trees;
}

std::vector<BranchChange> settle_with_work_trees(const Snapshot& snapshot, Differences& differences,
                                                 std::string_view session) {
  Differences withheld;
  Differences applied;
  const std::vector<AbsolutePath> records = changed_records(snapshot, differences);
  for (const NewWorkTree& tree : find_new_work_trees(snapshot, differences)) {
    if (tree.place != Place::staged) {
      move_tree(differences, tree.record, withheld);
    } else if (!host::try_stat(tree.record)) {
      move_tree(differences, tree.record, applied);
      // A detached HEAD has commits to count.
      if (const auto head = applied.find(tree.record / "HEAD"); head != applied.end())
        differences.insert(*head);
    }
  }
  for (const AbsolutePath& record : records) {
    if (!is_out_of_reach(snapshot, record)) continue;
    move_tree(differences, record, withheld);
    keep_objects(snapshot, differences, record.parent().parent());
  }
  std::vector<BranchChange> branches = settle_git_directories(snapshot, differences, session);
  for (auto& [path, difference] : withheld) {
    // An unchanged `gitdir` would leave the session at a commit, and the next one would not know the record.
    if (difference.live() || path.name() == "gitdir") difference.settle(Verdict::moot);
  }
  differences.merge(withheld);
  for (auto& [path, difference] : applied) {
    if (!path.name().ends_with(".lock")) differences.insert_or_assign(path, std::move(difference));
  }
  return branches;
}

void hold_back_records(const std::vector<NewWorkTree>& trees, Differences& chosen, Differences& staying) {
  for (const NewWorkTree& tree : trees) {
    const AbsolutePath gitfile = tree.folder / ".git";
    if (tree.place == Place::staged && host::try_stat(gitfile)) continue;
    if (tree.place != Place::staged || !chosen.contains(gitfile)) {
      move_tree(chosen, tree.record, staying);
    } else if (!chosen.at(gitfile).live()) {
      for (auto& [path, difference] : beneath(chosen, tree.record.parent())) {
        if (tree.record.contains(path)) drop(difference);
      }
    }
  }
}

std::optional<AbsolutePath> new_record_of(const Snapshot& snapshot, const Differences& differences,
                                          const AbsolutePath& path) {
  if (path.name() != ".git") return std::nullopt;
  std::optional<AbsolutePath> record = staged_path_in(snapshot, differences, path, "gitdir: ");
  if (!record || staged_path_in(snapshot, differences, *record / "gitdir") != path) return std::nullopt;
  const std::optional<GitPlace> place = git_place_of(snapshot, differences, *record);
  if (!place || !differences.at(*record / "gitdir").live() ||
      record->parent() != place->repository / "worktrees" ||
      staged_path_in(snapshot, differences, *record / "commondir") != place->repository) {
    return std::nullopt;
  }
  return record;
}

}  // namespace escrow::fs
