#include "fs/git/history.h"

#include <algorithm>
#include <climits>
#include <deque>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "fs/git/library.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

bool parse(const std::string& name, git_oid& id) {
  return name.size() == GIT_OID_HEXSZ && git_oid_fromstr(&id, name.c_str()) == 0;
}

// Walks back from the newest commit, as git does, until all that is left to visit is known.
class Walk {
 public:
  explicit Walk(git_repository* repository) : repository_(repository) {}

  // The commits that `tip` has and none of `known` has. Nothing if `tip` cannot be read.
  std::optional<std::vector<git_oid>> between(const std::vector<std::string>& known, const std::string& tip) {
    git_oid id;
    if (!parse(tip, id) || !add(id, false)) return std::nullopt;
    for (const std::string& each : known) {
      if (parse(each, id)) add(id, true);
    }
    return find_new();
  }

 private:
  std::vector<git_oid> find_new() {
    // Commits of one second can come in any order, so the walk goes on through the last such second.
    for (git_time_t last = 0; !queue_.empty() && (waiting_new_ > 0 || queue_.rbegin()->first >= last);) {
      Commit& commit = *queue_.rbegin()->second;
      queue_.erase(std::prev(queue_.end()));
      commit.queued = false;
      if (!commit.known) {
        --waiting_new_;
        last = commit.time;
      }
      for (const git_oid& parent : commit.parents) add(parent, commit.known);
    }
    std::vector<git_oid> fresh;
    for (const auto& [key, commit] : commits_) {
      if (!commit.known) fresh.push_back(commit.id);
    }
    return fresh;
  }

  struct Commit {
    git_oid id;
    git_time_t time = 0;
    std::vector<git_oid> parents;
    bool known = false;
    bool queued = false;
  };

  // False for a commit that is missing, as beyond the edge of a shallow clone.
  bool add(const git_oid& id, bool known) {
    const std::string key(reinterpret_cast<const char*>(id.id), sizeof id.id);
    auto found = commits_.find(key);
    if (found == commits_.end()) {
      git_commit* raw = nullptr;
      if (git_commit_lookup(&raw, repository_, &id) != 0) return false;
      const Handle<git_commit, git_commit_free> read(raw);
      found = commits_.emplace(key, Commit{.id = id, .time = git_commit_time(raw), .known = known}).first;
      for (unsigned i = 0; i < git_commit_parentcount(raw); ++i) {
        found->second.parents.push_back(*git_commit_parent_id(raw, i));
      }
      if (!known) ++waiting_new_;
    } else if (known && !found->second.known) {
      found->second.known = true;
      if (found->second.queued) --waiting_new_;
    } else {
      return true;
    }
    found->second.queued = true;
    queue_.emplace(found->second.time, &found->second);
    return true;
  }

  git_repository* repository_;
  std::map<std::string, Commit> commits_;
  std::set<std::pair<git_time_t, Commit*>> queue_;
  size_t waiting_new_ = 0;
};

using GitTree = Handle<git_tree, git_tree_free>;

// Null if it is missing.
GitTree tree_named(git_repository* repository, const git_oid* id) {
  git_tree* tree = nullptr;
  git_tree_lookup(&tree, repository, id);
  return GitTree(tree);
}

// Looks at what the tree `id` has and `older` has not. `older` may be null.
std::optional<git_oid> missing_from_tree(git_repository* repository, git_odb* database, const git_oid* id,
                                         const git_tree* older, int depth = 0) {
  constexpr int kDeepest = 2048;  // git's own limit
  const GitTree tree = tree_named(repository, id);
  if (!tree) return git_odb_exists(database, id) != 0 ? std::nullopt : std::optional(*id);
  for (size_t i = 0; i < git_tree_entrycount(tree.get()); ++i) {
    const git_tree_entry* entry = git_tree_entry_byindex(tree.get(), i);
    const git_oid* inner = git_tree_entry_id(entry);
    const git_tree_entry* old =
        older != nullptr ? git_tree_entry_byname(older, git_tree_entry_name(entry)) : nullptr;
    if (old != nullptr && git_oid_equal(git_tree_entry_id(old), inner) != 0) continue;
    if (git_tree_entry_type(entry) == GIT_OBJECT_BLOB && git_odb_exists(database, inner) == 0) return *inner;
    if (git_tree_entry_type(entry) != GIT_OBJECT_TREE || depth == kDeepest) continue;
    const GitTree old_tree = old != nullptr ? tree_named(repository, git_tree_entry_id(old)) : nullptr;
    if (auto missing = missing_from_tree(repository, database, inner, old_tree.get(), depth + 1))
      return missing;
  }
  return std::nullopt;
}

std::optional<git_oid> missing_from_commit(git_repository* repository, git_odb* database, const git_oid& id) {
  git_commit* raw = nullptr;
  if (git_commit_lookup(&raw, repository, &id) != 0) return id;
  const Handle<git_commit, git_commit_free> commit(raw);
  GitTree older;
  for (unsigned i = git_commit_parentcount(raw); i-- > 0;) {
    git_commit* parent = nullptr;
    if (git_commit_parent(&parent, raw, i) != 0) return *git_commit_parent_id(raw, i);
    const Handle<git_commit, git_commit_free> owner(parent);
    older = tree_named(repository, git_commit_tree_id(parent));
  }
  return missing_from_tree(repository, database, git_commit_tree_id(raw), older.get());
}

using GitBlob = Handle<git_blob, git_blob_free>;

// Null if `entry` is null, is no file, or is missing.
GitBlob blob_at(git_repository* repository, const git_tree_entry* entry) {
  git_blob* blob = nullptr;
  if (entry != nullptr) git_blob_lookup(&blob, repository, git_tree_entry_id(entry));
  return GitBlob(blob);
}

std::string_view bytes_of(const GitBlob& blob) {
  if (!blob) return {};
  return {static_cast<const char*>(git_blob_rawcontent(blob.get())),
          static_cast<size_t>(git_blob_rawsize(blob.get()))};
}

// Visits the files that `tree` has and `older` has not. Either may be null. False if one cannot be read.
bool visit_new_files(git_repository* repository, const GitCommit& commit, const git_tree* tree,
                     const git_tree* older, const std::string& directory, const GitHistory::Visit& visit) {
  if (tree == nullptr || directory.size() >= PATH_MAX) return false;
  bool whole = true;
  for (size_t i = 0; i < git_tree_entrycount(tree); ++i) {
    const git_tree_entry* entry = git_tree_entry_byindex(tree, i);
    const git_tree_entry* old =
        older != nullptr ? git_tree_entry_byname(older, git_tree_entry_name(entry)) : nullptr;
    if (old != nullptr && git_oid_equal(git_tree_entry_id(old), git_tree_entry_id(entry)) != 0) continue;
    const std::string path = directory + git_tree_entry_name(entry);
    if (git_tree_entry_type(entry) == GIT_OBJECT_BLOB) {
      const GitBlob blob = blob_at(repository, entry);
      whole &= blob != nullptr;
      visit(commit, path, bytes_of(blob_at(repository, old)), bytes_of(blob));
    } else if (git_tree_entry_type(entry) == GIT_OBJECT_TREE) {
      const GitTree old_tree = old != nullptr ? tree_named(repository, git_tree_entry_id(old)) : nullptr;
      whole &= visit_new_files(repository, commit, tree_named(repository, git_tree_entry_id(entry)).get(),
                               old_tree.get(), path + '/', visit);
    }
  }
  return whole;
}

// Whether, on either side, the repository may lack objects or keep them where we do not look.
bool is_incomplete(const Differences& differences, const AbsolutePath& repository) {
  const auto is_promise = [](std::string_view name) { return name.ends_with(".promisor"); };
  const AbsolutePath packs = repository / "objects/pack";
  return differences.contains(repository / "shallow") || host::try_stat(repository / "shallow") ||
         differences.contains(repository / "objects/info/alternates") ||
         std::ranges::any_of(host::list(packs), is_promise, &host::Name::name) ||
         std::ranges::any_of(beneath(differences, packs),
                             [&](const auto& each) { return is_promise(each.first.name()); });
}

}  // namespace

// libgit2 finds objects by their file names, so the staged ones get a directory of symlinks into the store.
struct GitHistory::Objects {
  Objects() : links((std::filesystem::temp_directory_path() / "escrow-objects-XXXXXX").string()) {
    if (::mkdtemp(links.data()) == nullptr) fail_errno("cannot make {}", links);
  }
  Objects(const Objects&) = delete;
  Objects& operator=(const Objects&) = delete;
  ~Objects() {
    std::error_code ignored;
    std::filesystem::remove_all(links, ignored);
  }

  std::string links;
  bool incomplete = false;
  Handle<git_odb, git_odb_free> database;
  Handle<git_repository, git_repository_free> repository;
};

GitHistory::GitHistory(const Snapshot& snapshot, const Differences& differences,
                       const AbsolutePath& repository)
    : objects_(std::make_unique<Objects>()) {
  objects_->incomplete = is_incomplete(differences, repository);
  const AbsolutePath hosts = repository / "objects";
  const AbsolutePath links(std::filesystem::absolute(objects_->links).string());
  for (const auto& [path, difference] : beneath(differences, hosts)) {
    // Not objects/info: staged alternates could name any directory.
    if (!difference.after || difference.after->content == kNoContent || path.parent().parent() != hosts ||
        path.parent().name() == "info") {
      continue;
    }
    const AbsolutePath link = links / *path.relative_to(hosts);
    make_directories(link.parent());
    check(::symlink(snapshot.store().path_of(difference.after->content).c_str(), link.c_str()),
          "cannot make {}", link.str());
  }
  git_odb* database = nullptr;
  check_git(git_odb_new(&database), "cannot read commits");
  objects_->database.reset(database);
  // Either may be missing or damaged, and then commits go uncounted.
  git_odb_add_disk_alternate(database, links.c_str());
  git_odb_add_disk_alternate(database, hosts.c_str());
  git_repository* wrapped = nullptr;
  check_git(git_repository_wrap_odb(&wrapped, database), "cannot read commits");
  objects_->repository.reset(wrapped);
}

GitHistory::~GitHistory() = default;

std::optional<uint64_t> GitHistory::count(const std::string& tip,
                                          const std::vector<std::string>& known) const {
  const auto commits = Walk(objects_->repository.get()).between(known, tip);
  return commits ? std::optional(commits->size()) : std::nullopt;
}

bool GitHistory::has(const std::string& object) const {
  git_oid id;
  return parse(object, id) && git_odb_exists(objects_->database.get(), &id) != 0;
}

GitHistory::Reading GitHistory::read(const std::string& tip, const std::vector<std::string>& known,
                                     size_t most, const Visit& visit) const {
  git_repository* repository = objects_->repository.get();
  const std::optional<std::vector<git_oid>> ids = Walk(repository).between(known, tip);
  if (!ids) return {.whole = false};
  std::set<std::string> unread;
  for (const git_oid& id : *ids) unread.insert(git_oid_tostr_s(&id));

  std::vector<GitCommit> commits;
  bool whole = true;
  git_oid id;
  for (std::deque<std::string> queue = {tip}; !queue.empty() && commits.size() < most; queue.pop_front()) {
    git_commit* raw = nullptr;
    if (unread.erase(queue.front()) == 0 || !parse(queue.front(), id) ||
        git_commit_lookup(&raw, repository, &id) != 0)
      continue;
    const Handle<git_commit, git_commit_free> commit(raw);
    for (unsigned i = 0; i < git_commit_parentcount(raw); ++i)
      queue.emplace_back(git_oid_tostr_s(git_commit_parent_id(raw, i)));
    git_commit* parent = nullptr;
    git_commit_parent(&parent, raw, 0);
    const Handle<git_commit, git_commit_free> owner(parent);
    const GitTree older = parent != nullptr ? tree_named(repository, git_commit_tree_id(parent)) : nullptr;
    commits.push_back({queue.front(), git_commit_message(raw)});
    whole &= visit_new_files(repository, commits.back(),
                             tree_named(repository, git_commit_tree_id(raw)).get(), older.get(), "", visit);
  }
  // What a partial clone lacks is on its server, and is not the command's work.
  return {std::move(commits), whole || objects_->incomplete};
}

std::optional<std::string> GitHistory::find_missing(const std::string& tip,
                                                    const std::vector<std::string>& known) const {
  if (objects_->incomplete) return std::nullopt;
  git_repository* repository = objects_->repository.get();
  const auto commits = Walk(repository).between(known, tip);
  git_oid id;
  if (!commits)
    return parse(tip, id) && git_odb_exists(objects_->database.get(), &id) == 0 ? std::optional(tip)
                                                                                : std::nullopt;
  for (const git_oid& commit : *commits) {
    if (const auto missing = missing_from_commit(repository, objects_->database.get(), commit)) {
      return git_oid_tostr_s(&*missing);
    }
  }
  return std::nullopt;
}

}  // namespace escrow::fs
