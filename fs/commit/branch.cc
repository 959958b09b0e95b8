#include "fs/commit/branch.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "fs/changes/judge.h"
#include "fs/commit/selection.h"
#include "fs/git/place.h"
#include "fs/git/refs.h"
#include "fs/git/staged_commits.h"
#include "fs/git/uncommitted.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

class BranchLanding {
 public:
  BranchLanding(const Snapshot& snapshot, Differences& differences, const ChangeSet& set,
                const BranchOptions& options, NewBranch& branch)
      : snapshot_(snapshot),
        differences_(differences),
        set_(set),
        options_(options),
        branch_(branch),
        tree_(snapshot, differences, options.workspace),
        repository_(tree_.repository()),
        ref_("refs/heads/" + options.name),
        refs_(snapshot, differences, repository_),
        history_(staged_objects(snapshot, differences, repository_)),
        writer_(history_.objects()) {}

  Differences run() && {
    check_name();
    require_whole_renames(differences_);
    branch_ = {.name = options_.name, .repository = repository_};
    write_tip();
    if (branch_.tip.empty()) return {};
    const std::vector<std::string> known = refs_.host_tips();
    const std::vector<std::string> commits = history_.list({branch_.tip}, known);
    if (commits.size() >= kLongestWalk)
      fail("the session has too many commits for a branch: commit it whole");
    if (const std::optional<std::string> missing = history_.find_missing(branch_.tip, known))
      fail("the session's commits need {}, which your repository no longer has: fetch it", *missing);
    auto pack = writer_.pack(commits, GitObjects(ObjectSources{{repository_ / "objects"}}));

    branch_.why_staged = options_.is_live ? "it is running" : other_work();
    if (branch_.why_staged.empty()) drop_landed();
    for (auto& [name, bytes] : pack) write(repository_ / "objects/pack" / name, std::move(bytes), 0444);
    write_large_files();
    write(repository_ / ref_, branch_.tip + '\n', 0644);
    return std::move(chosen_);
  }

 private:
  void check_name() const {
    int is_valid = 0;
    if (git_branch_name_is_valid(&is_valid, options_.name.c_str()) != 0 || is_valid == 0)
      fail_usage("'{}' cannot be the name of a git branch", options_.name);
    for (const auto& [name, value] : refs_.all_on_host()) {
      if (name == ref_ || name.starts_with(ref_ + '/') || ref_.starts_with(name + '/'))
        fail_usage("you have {} already: give --branch another name", name);
    }
    if (refs_.checked_out(ref_)) fail_usage("you are on {}: give --branch another name", options_.name);
    // Git leaves the directories of deleted branches behind.
    if (host::try_stat(repository_ / ref_) || host::try_stat(repository_ / (ref_ + ".lock")))
      fail_usage("{} is in the way: give --branch another name", (repository_ / ref_).str());
  }

  void write_tip() {
    const std::string start = pinned_head(snapshot_, tree_.git_directory()).commit;
    const std::string head =
        head_of(tree_.git_directory(), [&](const AbsolutePath& path) { return tree_.open(path); }).commit;
    Uncommitted found =
        find_uncommitted(snapshot_, differences_, tree_, history_, writer_, start, head, options_.is_live);
    std::string tip = head == start ? side_branch(head, found.edits).value_or(head) : head;
    if (!found.edits.empty())
      tip = writer_.add_commit(tip, found.edits, identity("AUTHOR"), identity("COMMITTER"), options_.message);
    for (auto& [path, reason] : found.left_out) branch_.left_out.push_back({path, std::move(reason)});
    if (tip == start || tip.empty()) return;
    branch_.tip = tip;
    branch_.commits = history_.list({tip}, {start}).size();
    branch_.uncommitted = found.edits.size();
    branch_.paths = std::move(found.settled);
    branch_.mixed = std::ranges::any_of(set_.branches, [&](const BranchChange& each) {
      return each.mixed && each.repository == repository_;
    });
  }

  // Where the command committed and then switched back: the branch with the most commits, if `edits` fit on
  // it.
  std::optional<std::string> side_branch(const std::string& head, const TreeEdits& edits) const {
    const BranchChange* longest = nullptr;
    for (const BranchChange& each : set_.branches) {
      if (each.repository == repository_ && each.kind == BranchChange::Kind::branch &&
          each.commits > (longest != nullptr ? longest->commits : 0)) {
        longest = &each;
      }
    }
    const auto files = longest != nullptr ? history_.files_between(head, longest->tip) : std::nullopt;
    if (!files) return std::nullopt;
    std::set<AbsolutePath> edited;
    for (const auto& [name, entry] : edits) edited.insert(tree_.top() / name);
    for (const GitFile& file : *files) {
      const AbsolutePath path = tree_.top().resolve(file.path);
      if (!beneath(edited, path).empty()) return std::nullopt;
      for (AbsolutePath at = path; !at.is_root(); at = at.parent()) {
        if (edited.contains(at)) return std::nullopt;
      }
    }
    return longest->tip;
  }

  // As git finds it. `role` is "AUTHOR" or "COMMITTER".
  Identity identity(std::string_view role) const {
    const auto find = [&](std::string_view part, const char* key, const char* otherwise) {
      const char* const given = std::getenv(fmt::format("GIT_{}_{}", role, part).c_str());
      return given != nullptr && *given != '\0' ? given : tree_.setting(key).value_or(otherwise);
    };
    return {find("NAME", "user.name", "escrow"), find("EMAIL", "user.email", "escrow@localhost")};
  }

  // What the session has in the repository that the branch does not carry.
  std::string other_work() const {
    if (!set_.work_trees.empty()) return "it has added a git work tree";
    for (const BranchChange& each : set_.branches) {
      if (!repository_.contains(each.repository) || each.tip.empty()) continue;
      if (each.repository != repository_) return "it has commits in a submodule";
      if (each.kind != BranchChange::Kind::branch ||
          (each.commits > 0 && history_.count(each.tip, {branch_.tip}) != 0)) {
        return fmt::format("the branch does not have its {}", each.ref);
      }
    }
    return "";
  }

  void drop_landed() {
    const auto has_landed = [&](const Change& change) {
      if (change.in_git) return change.git_data && repository_.contains(change.path);
      if (change.xattrs) return false;  // git has no place for them
      return branch_.paths.contains(change.path) && (!change.from || branch_.paths.contains(*change.from));
    };
    std::vector<AbsolutePath> paths;
    for (const Change& change : set_.changes) {
      if (has_landed(change)) paths.push_back(change.path);
    }
    if (paths.empty()) return;
    chosen_ = select(snapshot_, differences_, paths, Purpose::discard, Reach::alone);
    for (const Change& change : list_changes(snapshot_, chosen_)) {
      if (has_landed(change) || change.in_git || S_ISDIR(change.old_mode) || S_ISDIR(change.new_mode))
        continue;
      branch_.why_staged = fmt::format("they cannot be parted from {}", change.path.str());
      differences_.merge(chosen_);
      return;
    }
    for (auto& [path, difference] : chosen_) difference.drop();
  }

  // The objects of Git LFS, which the commits may point to.
  void write_large_files() {
    std::vector<std::pair<AbsolutePath, Version>> files;
    for (const Differences* side : {&differences_, &chosen_}) {
      for (const auto& [path, difference] : beneath(*side, repository_ / "lfs/objects")) {
        if (difference.after && difference.after->content != kNoContent && !difference.host)
          files.emplace_back(path, *difference.after);
      }
    }
    for (const auto& [path, version] : files) make(path, version);
  }

  void write(const AbsolutePath& path, std::string bytes, uint32_t permissions) {
    if (host::try_stat(path)) return;
    make(path, {.stat = {.mode = S_IFREG | permissions, .links = 1}}).bytes = std::move(bytes);
  }

  // The host gets a new entry, and its directory. One that the session has dropped there stays, for `undo`.
  Difference& make(const AbsolutePath& path, const Version& version) {
    if (!host::try_stat(path.parent())) make(path.parent(), {.stat = {.mode = S_IFDIR | 0755, .links = 2}});
    Difference& difference = chosen_.try_emplace(path, Difference{.synthetic = true}).first->second;
    if (difference.after && difference.after->stat.type() != version.stat.type())
      fail_usage("the session has {} already: give --branch another name", path.str());
    if (!difference.after) difference.after = version;
    difference.dropped = false;
    difference.settle(Verdict::apply);
    return difference;
  }

  const Snapshot& snapshot_;
  Differences& differences_;
  const ChangeSet& set_;
  const BranchOptions& options_;
  NewBranch& branch_;
  StagedWorkTree tree_;
  const AbsolutePath repository_;
  const std::string ref_;
  const GitRefs refs_;
  GitHistory history_;
  CommitWriter writer_;
  Differences chosen_;
};

}  // namespace

Differences choose_for_branch(const Snapshot& snapshot, Differences& differences, const ChangeSet& set,
                              const BranchOptions& options, NewBranch& branch) {
  return BranchLanding(snapshot, differences, set, options, branch).run();
}

}  // namespace escrow::fs
