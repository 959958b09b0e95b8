#include "fs/git/directory.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "fs/git/objects.h"
#include "fs/git/ref_commits.h"
#include "fs/git/refs.h"
#include "fs/git/staged_commits.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

constexpr std::string_view kBranches = "refs/heads/";
constexpr std::string_view kStash = "refs/stash";

bool is_symbolic(const std::string& value) {
  return value.starts_with("ref:");
}

// The changes to one repository.
class Repository {
 public:
  struct File {
    std::string name;
    GitPart part;
    Difference* difference;
  };

  Repository(const Snapshot& snapshot, Differences& differences, const AbsolutePath& path,
             std::vector<File> files)
      : snapshot_(snapshot),
        differences_(differences),
        path_(path),
        files_(std::move(files)),
        refs_(snapshot, differences, path) {}

  void settle(std::string_view session, std::vector<BranchChange>& branches) {
    drop_stale_locks();
    std::map<std::string, RefSides> moved = refs_.touched();
    for (auto& [name, sides] : moved) infer_before(sides);
    const bool both_worked = shared() && (is_contested(moved) || collects_too_early());
    std::erase_if(moved, [](const auto& ref) {
      return ref.second.after == ref.second.before || ref.second.after == ref.second.host;
    });
    const bool mixed = shared() && is_mixed();
    std::set<std::string> in_use;
    for (const auto& [name, sides] : moved) {
      if (shared() && is_in_use(name)) in_use.insert(name);
    }
    const bool was_on_one_in_use =
        std::ranges::any_of(in_use, [&](const std::string& name) { return refs_.checked_out_inside(name); });
    const bool switched = shared() && (mixed || was_on_one_in_use || switched_away(moved));
    const bool contested = both_worked || switched || !in_use.empty();
    const bool diverged = switched || (contested && work_diverged(moved));
    if (contested) std::erase_if(moved, [&](const auto& ref) { return is_overtaken(ref.first, ref.second); });
    std::set<std::string> applied;
    for (const auto& [name, sides] : moved) {
      const bool may_undo =
          mixed && !sides.host.empty() && !name.starts_with("refs/remotes/") && name != kStash;
      const bool stays = contested && (sides.before != sides.host || may_undo || in_use.contains(name) ||
                                       (diverged && refs_.checked_out(name)) ||
                                       (sides.after.empty() && refs_.packed_on_host(name)));
      BranchChange branch{path_, GitRefs::is_head(name) ? "HEAD" : name, 0, sides.after.empty(), stays, name};
      if (name.starts_with(kBranches)) branch.branch.erase(0, kBranches.size());
      const bool has_commits = !sides.after.empty() && !is_symbolic(sides.after);
      const bool is_branch = name.starts_with(kBranches) || (GitRefs::is_head(name) && has_commits);
      branch.kind = kind_of_ref(name);
      // A running command keeps its branch, so an earlier commit may have landed some of its commits.
      const std::string earlier =
          stays && is_branch ? refs_.on_host(landing_ref(session, branch.branch)) : "";
      const bool continues = has_commits && !earlier.empty() && history().count(earlier, {sides.after}) == 0;
      if (continues && earlier == sides.after) continue;
      if (has_commits) branch.tip = sides.after;
      if (is_branch && has_commits) {
        branch.known = start_of(sides);
        if (continues) branch.known.push_back(earlier);
        const std::optional<uint64_t> commits = history().count(branch.tip, branch.known);
        branch.commits = commits.value_or(0);
        branch.unread = !commits;
      }
      // A HEAD that is not pinned follows the person's, so after a switch it does not tell where the command
      // was.
      const bool was_on_it = refs_.checked_out_inside(name) ||
                             (switched && sides.before != "" && !snapshot_.tree().is_pinned(path_ / "HEAD"));
      branch.mixed = mixed && branch.commits > 0;
      branch.uncommitted = diverged && branch.commits > 0 && was_on_it;
      if (branch.uncommitted) branch.edits = edits_of(branch);
      if (!stays) {
        applied.insert(name);
      } else if (has_commits && !name.starts_with("refs/remotes/")) {
        branch.landed = free_ref(session, branch.branch, continues ? earlier : sides.after);
      }
      if (is_branch || !branch.landed.empty()) branches.push_back(std::move(branch));
    }
    if (contested) {
      for (const File& file : files_) restrain(file, applied, diverged);
      for (const std::string& name : applied) write_ref(name, moved.at(name).after);
    }
    for (const BranchChange& branch : branches) {
      if (branch.repository != path_ || branch.deleted || !shared()) continue;
      if (!branch.landed.empty()) write_ref(branch.landed, moved.at(branch.ref).after);
      require_objects(branch.landed.empty() ? branch.ref : branch.landed, moved.at(branch.ref));
    }
    if (shared()) keep_stash_entries(session, branches);
    if (const std::vector<std::string> stashed = new_stash_entries(moved); !moved.empty() || !stashed.empty())
      complete_branches({path_, shared(), refs_, moved, stashed}, history(), branches);
    respect_locks();
  }

 private:
  // Whether both sides have the repository. If either made or removed it, its files are ordinary ones.
  bool shared() const {
    const auto found = differences_.find(path_);
    return found == differences_.end() || (found->second.was_directory() && found->second.is_directory() &&
                                           found->second.host_is_directory());
  }

  bool is_contested(const std::map<std::string, RefSides>& touched) const {
    return std::ranges::any_of(touched,
                               [](const auto& ref) { return ref.second.before != ref.second.host; }) ||
           std::ranges::any_of(files_, [](const File& file) {
             return file.part != GitPart::setting && file.difference->live() &&
                    file.difference->verdict != Verdict::apply;
           });
  }

  // When the command first made a file here.
  std::optional<Time> start() const {
    std::optional<Time> first;
    for (const File& file : files_) {
      const std::optional<Version>& after = file.difference->after;
      if (after && !after->origin) first = std::min(first.value_or(after->stat.born), after->stat.born);
    }
    return first;
  }

  // The command's `git gc` could not know of the refs that the person has made since.
  bool collects_too_early() const {
    const auto is_collected = [](const File& file) {
      return file.part == GitPart::object && file.difference->live() && !file.difference->after;
    };
    if (std::ranges::none_of(files_, is_collected)) return false;
    // The refs that it knew are the pinned ones, which can be older than its first change here.
    Time known = start().value_or(Time());
    if (!pins().empty()) {
      known = {};
      for (const auto& [path, difference] : beneath(differences_, path_)) {
        if (difference.pinned && difference.before) known = std::max(known, difference.before->stat.changed);
      }
    }
    return refs_.last_host_change() > known;
  }

  // Whether the command has changed the index or the HEAD that a git directory has at its top.
  bool changes_checkout(const AbsolutePath& directory) const {
    return std::ranges::any_of(files_, [&](const File& file) {
      const AbsolutePath path = path_ / file.name;
      return file.difference->verdict != Verdict::same &&
             (path == directory / "index" || path == directory / "HEAD");
    });
  }

  // Its own git directory and those of its linked work trees, if they are pinned.
  std::vector<AbsolutePath> pins() const {
    std::vector<AbsolutePath> found;
    std::ranges::copy_if(snapshot_.tree().pins(), std::back_inserter(found),
                         [&](const AbsolutePath& directory) {
                           return directory == path_ || directory.parent() == path_ / "worktrees";
                         });
    return found;
  }

  bool is_mixed() const {
    return std::ranges::any_of(pins(),
                               [&](const AbsolutePath& pin) { return snapshot_.tree().base(pin)->mixed; });
  }

  // Whether the command's index or HEAD goes on from a checkout that the person has left since.
  bool switched_away(const std::map<std::string, RefSides>& moved) const {
    if (pins().empty()) return seems_switched_away(moved);
    return std::ranges::any_of(pins(), [&](const AbsolutePath& pin) {
      return changes_checkout(pin) && pinned_head(snapshot_, pin) != host_head(pin);
    });
  }

  // The same for a session of format 1, which has no pin and only the files' times to go by.
  bool seems_switched_away(const std::map<std::string, RefSides>& moved) const {
    constexpr std::string_view kIndex = "index";
    if (std::ranges::none_of(moved, [](const auto& ref) { return ref.first.starts_with(kBranches); }))
      return false;
    return std::ranges::any_of(files_, [&](const File& file) {
      if (file.part != GitPart::work_state || !file.name.ends_with(kIndex) || !file.difference->live())
        return false;
      const std::string head = file.name.substr(0, file.name.size() - kIndex.size()) + "HEAD";
      const std::optional<Stat> stat = host::try_stat(path_ / head);
      if (!stat || stat->changed <= start()) return false;
      const std::string value = refs_.on_host(head);
      return std::ranges::none_of(
          moved, [&](const auto& ref) { return ref.first == head || value == "ref: " + ref.first; });
    });
  }

  // Whether moving a branch would disturb the person's git: a rebase of it, or a work tree on it whose index
  // the command has not brought along.
  bool is_in_use(const std::string& name) const {
    if (!name.starts_with(kBranches)) return false;
    const std::vector<AbsolutePath> pinned = pins();
    const auto is_left_behind = [&](const AbsolutePath& directory) {
      if (pinned.empty() || changes_checkout(directory)) return false;
      return std::ranges::count(pinned, directory) == 0 ||
             pinned_head(snapshot_, directory).branch != host_head(directory).branch;
    };
    // The command may have carried the person's rebase to its end.
    const auto ends_rebase = [](const File& file) {
      return file.name.ends_with("/head-name") && !file.difference->after;
    };
    return (refs_.is_being_rebased(name) && std::ranges::none_of(files_, ends_rebase)) ||
           std::ranges::any_of(refs_.checkouts_of(name), is_left_behind);
  }

  BranchChange::Edits edits_of(const BranchChange& branch) {
    std::vector<AbsolutePath> checkouts = pins();
    std::erase_if(checkouts, [&](const AbsolutePath& each) { return !changes_checkout(each); });
    const AbsolutePath directory = checkouts.empty() ? path_ : checkouts.front();
    const GitHead start = pinned_head(snapshot_, directory);
    if (start.branch != branch.branch && history().count(start.commit, {branch.tip}).value_or(0) > 0)
      return BranchChange::Edits::other_branch;
    const bool has_no_more =
        history().count(branch.tip, {host_head(directory).commit, start.commit}) <= branch.commits &&
        (start.branch != branch.branch || start.branch == host_head(directory).branch ||
         history().count(start.commit, {host_head(directory).commit}) == 0);
    return has_no_more ? BranchChange::Edits::all : BranchChange::Edits::some;
  }

  // The person's, the command's, and those that it started from. None if it has not touched the list.
  std::array<std::vector<std::string>, 3> stash_entries() const {
    const auto log = differences_.find(path_ / "logs" / kStash);
    if (log == differences_.end()) return {};
    return {reflog_values(open_host(log->first)), reflog_values(open_after(snapshot_, log->second)),
            reflog_values(open_before(snapshot_, log->first, log->second))};
  }

  std::vector<std::string> new_stash_entries(const std::map<std::string, RefSides>& moved) const {
    std::array<std::vector<std::string>, 3> entries = stash_entries();
    std::vector<std::string>& ours = entries[1];
    if (const auto top = moved.find(std::string(kStash)); top != moved.end())
      ours.push_back(top->second.after);
    std::erase_if(ours, [&](const std::string& entry) {
      return entry.empty() ||
             std::ranges::count(entries[0], entry) + std::ranges::count(entries[2], entry) > 0;
    });
    return std::move(ours);
  }

  // A stash is a reflog, and holds work that is nowhere else. So every entry that one side has and the result
  // would lack gets a ref of its own.
  void keep_stash_entries(std::string_view session, std::vector<BranchChange>& branches) {
    const auto log = differences_.find(path_ / "logs" / kStash);
    if (log == differences_.end() || log->second.verdict == Verdict::same) return;
    const bool applies = log->second.live();
    const auto [theirs, ours, before] = stash_entries();
    for (const std::string& entry : applies ? theirs : ours) {
      if (std::ranges::count(applies ? ours : theirs, entry) > 0 || !history().has(entry)) continue;
      // The latest has landed as the ref's value, and the person has dropped those that the base had.
      if (!applies && (entry == ours.back() || std::ranges::count(before, entry) > 0)) continue;
      BranchChange kept{path_,
                        std::string(kStash),
                        0,
                        false,
                        !applies,
                        std::string(kStash),
                        free_ref(session, applies ? "dropped-stash" : kStash, entry)};
      kept.is_dropped_stash = applies;
      kept.kind = BranchChange::Kind::stash;
      if (!applies) kept.tip = entry;
      write_ref(kept.landed, entry);
      branches.push_back(std::move(kept));
      for (const File& file : files_) {
        if (file.part == GitPart::object) restrain(file, {}, false);
      }
    }
  }

  // Whether the person's index and HEAD must stay.
  bool work_diverged(const std::map<std::string, RefSides>& moved) const {
    return std::ranges::any_of(moved,
                               [&](const auto& ref) {
                                 return ref.second.before != ref.second.host && refs_.checked_out(ref.first);
                               }) ||
           std::ranges::any_of(files_, [](const File& file) {
             return file.part == GitPart::work_state && file.name.ends_with("index") &&
                    file.difference->verdict == Verdict::conflict;
           });
  }

  const GitHistory& history() {
    if (!history_) history_.emplace(staged_objects(snapshot_, differences_, path_));
    return *history_;
  }

  // Where a ref's base is lost, a side that has all of the other's commits is the one that moved.
  void infer_before(RefSides& sides) {
    if (sides.before) return;
    if (sides.after == sides.host || history().count(sides.after, {sides.host}) == 0) {
      sides.before = sides.after;
    } else if (history().count(sides.host, {sides.after}) == 0) {
      sides.before = sides.host;
    }
  }

  // Whether the person's branch has all of the command's new commits already, as when a fork has committed
  // them.
  bool is_overtaken(const std::string& name, const RefSides& sides) {
    if (!name.starts_with(kBranches) || sides.after.empty() || sides.host.empty() ||
        sides.before == sides.host)
      return false;
    return history().count(sides.after, {sides.host}) == 0 &&
           history().count(sides.after, start_of(sides)) > 0;
  }

  // What a ref's new commits are counted from.
  std::vector<std::string> start_of(const RefSides& sides) const {
    const std::string& before = sides.before.value_or(sides.host);
    return before.empty() || is_symbolic(before) ? refs_.host_tips() : std::vector{before};
  }

  // Git is killed with the sandbox, and would refuse to work beside a lock that it left.
  void drop_stale_locks() {
    for (const File& file : files_) {
      if (file.name.ends_with(".lock") && !file.difference->before) file.difference->settle(Verdict::moot);
    }
  }

  bool removes(const std::string& name) const {
    const auto found = differences_.find(path_ / name);
    return found != differences_.end() && found->second.live() && !found->second.after;
  }

  void respect_locks() {
    for (const File& file : files_) {
      if (file.part == GitPart::object || !file.difference->live()) continue;
      if (!host::try_stat(path_ / (file.name + ".lock")) || removes(file.name + ".lock")) continue;
      file.difference->contest(
          fmt::format("your git is at work on it: let it end, or remove {}.lock", file.name));
      file.difference->inseparable = true;
    }
  }

  // The person's `git gc` could not know of the command's commits.
  void require_objects(const std::string& ref, const RefSides& sides) {
    auto carrier = differences_.find(path_ / ref);
    if (carrier == differences_.end() || !carrier->second.live())
      carrier = differences_.find(path_ / "packed-refs");
    if (carrier == differences_.end() || !carrier->second.live()) return;
    if (const std::optional<std::string> missing = history().find_missing(sides.after, refs_.host_tips())) {
      carrier->second.contest(fmt::format(
          "its commits need {}, which your repository no longer has: fetch it, or discard the git directory",
          *missing));
      carrier->second.inseparable = true;
    }
  }

  static std::string landing_ref(std::string_view session, std::string_view branch) {
    if (branch.starts_with("refs/")) branch.remove_prefix(std::string_view("refs/").size());
    return fmt::format("refs/escrow/{}/{}", session, branch);
  }

  // One that is vacant or has `value`: an earlier commit of the session may have left other commits there.
  std::string free_ref(std::string_view session, std::string_view branch, const std::string& value) {
    const std::string first = landing_ref(session, branch);
    std::string name = first;
    for (int number = 2;; ++number) {
      const bool vacant = !host::stat(path_ / name) && !refs_.packed_on_host(name);
      if ((vacant || refs_.on_host(name) == value) && landed_.insert(name).second) return name;
      name = fmt::format("{}-{}", first, number);
    }
  }

  static void restrain(const File& file, const std::set<std::string>& applied, bool diverged) {
    Difference& difference = *file.difference;
    bool keep = difference.verdict == Verdict::apply;
    switch (file.part) {
      case GitPart::setting:
      case GitPart::ref_table:
        return;
      case GitPart::object:  // the person's commits may need what the agent's `git gc` removed
        keep = keep && difference.after;
        break;
      case GitPart::packed_refs:
      case GitPart::ref:  // written anew from their values
        keep = false;
        break;
      case GitPart::ref_log:
        keep = keep && applied.contains(file.name.substr(std::string_view("logs/").size()));
        break;
      case GitPart::work_state:
        keep = keep && !diverged;
        break;
    }
    if (!keep && difference.live()) difference.settle(Verdict::moot);
  }

  void write_ref(const std::string& name, const std::string& value) {
    if (refs_.on_host(name) == value) return;
    const auto [place, is_new] = differences_.try_emplace(path_ / name);
    Difference& difference = place->second;
    if (is_new) {
      difference.host = host::stat(place->first);
      difference.synthetic = true;
    }
    difference.settle(Verdict::apply);
    if (difference.host_is_directory()) {
      difference.contest("you have branches beneath this name");
      difference.unforceable = difference.inseparable = true;
    }
    if (value.empty()) return;
    difference.bytes = value + '\n';
    if (!difference.after) difference.after = {.stat = {.mode = S_IFREG | 0644, .links = 1}};
  }

  const Snapshot& snapshot_;
  Differences& differences_;
  AbsolutePath path_;
  std::vector<File> files_;
  GitRefs refs_;
  std::optional<GitHistory> history_;
  std::set<std::string> landed_;
};

}  // namespace

std::vector<HostMove> find_host_moves(const Snapshot& snapshot) {
  std::vector<HostMove> moves;
  for (const AbsolutePath& directory : snapshot.tree().pins()) {
    const std::string& work_tree = snapshot.tree().base(directory)->target;
    if (work_tree.empty() || !host::try_stat(directory / "HEAD")) continue;
    HostMove move{AbsolutePath(work_tree), pinned_head(snapshot, directory), host_head(directory)};
    if (move.pinned != move.host) moves.push_back(std::move(move));
  }
  return moves;
}

std::vector<BranchChange> settle_git_directories(const Snapshot& snapshot, Differences& differences,
                                                 std::string_view session) {
  std::map<AbsolutePath, std::vector<Repository::File>> repositories;
  for (auto& [path, difference] : differences) {
    if (difference.verdict == Verdict::same || difference.hidden) continue;
    if (const std::optional<GitPlace> place = git_place_of(snapshot, differences, path)) {
      repositories[place->repository].push_back(
          {std::string(*path.relative_to(place->repository)), place->part, &difference});
    }
  }
  std::vector<BranchChange> branches;
  for (auto& [path, files] : repositories) {
    // One that was removed or renamed as a whole has no branches to speak of.
    const auto top = differences.find(path);
    if (top != differences.end() &&
        (!top->second.is_directory() || top->second.after->origin.value_or(path) != path)) {
      continue;
    }
    Repository(snapshot, differences, path, std::move(files)).settle(session, branches);
  }
  return branches;
}

}  // namespace escrow::fs
