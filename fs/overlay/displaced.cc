#include "fs/overlay/displaced.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

// What each path had before the first commit that changed it, and where its bytes are after the last.
using Displaced = std::map<AbsolutePath, std::optional<Version>>;

Displaced displaced_by(const std::vector<CommitRecord>& commits) {
  Displaced all;
  for (const CommitRecord& commit : commits) {
    Displaced latest;
    for (const auto& [path, old] : commit.displaced) latest[path] = old;
    for (auto& [path, old] : all) {
      const auto again = old && old->origin ? latest.find(*old->origin) : latest.end();
      if (again == latest.end()) continue;
      if (const std::optional<Version>& later = again->second;
          later && later->stat.type() == old->stat.type()) {
        std::tie(old->origin, old->content, old->stat.size) =
            std::tie(later->origin, later->content, later->stat.size);
      } else {
        old.reset();
      }
    }
    all.merge(latest);
  }
  return all;
}

class DisplacedFollower {
 public:
  DisplacedFollower(const Tree& tree, Displaced displaced) : tree_(tree), displaced_(std::move(displaced)) {
    for (const auto& [id, node] : tree.nodes()) next_id_ = std::max(next_id_, id + 1);
  }

  Update run() && {
    for (const auto& [id, node] : tree_.nodes()) {
      const Version* version = node->staged.get();
      if (version == nullptr || !version->origin || version->content != kNoContent) continue;
      const std::optional<AbsolutePath> path = Tree::path_of(*node);
      if (!path || path == version->origin) continue;
      if (node->directory) {
        follow_directory(*version, *path, node->directory.get());
      } else if (const auto found = displaced_.find(*version->origin); found != displaced_.end()) {
        follow_file(*node, *path, found->second);
      }
    }
    return std::move(update_);
  }

 private:
  void follow_file(const Node& node, const AbsolutePath& path, const std::optional<Version>& old) {
    Version& version = update_.versions.emplace_back(*node.staged);
    if (!old || old->stat.type() != version.stat.type()) {
      version.stat.links = 0;
      for (const Link& link : node.links) update_.entries.push_back({link.parent->id, link.name, kWhiteout});
      return;
    }
    std::tie(version.origin, version.content, version.stat.size) =
        std::tie(old->origin, old->content, old->stat.size);
    version.shared = version.shared && version.origin;
    if (!version.origin) version.xattrs.carry(old->xattrs.applied_to({}));
    if (version.origin == path) rest_on_host(path, version.target);
  }

  // `staged` has the names that do not come from the origin.
  void follow_directory(Version directory, const AbsolutePath& path, const Directory* staged) {
    const AbsolutePath origin = *directory.origin;
    std::set<std::string> names;
    for (const auto& [below, old] : beneath(displaced_, origin)) {
      const std::string_view rest = *below.relative_to(origin);
      names.emplace(rest.substr(0, rest.find('/')));
    }
    const auto own = displaced_.find(origin);
    const bool is_gone = own != displaced_.end() && !(own->second && own->second->origin);
    if (is_gone) directory.origin.reset();
    if (is_gone || staged == nullptr) update_.versions.push_back(directory);
    for (const std::string& name : names) {
      if (staged == nullptr || !staged->entries.contains(name))
        add_entry(directory.id, origin / name, path / name);
    }
  }

  void add_entry(NodeId directory, const AbsolutePath& origin, const AbsolutePath& path) {
    std::optional<Version> version;
    if (const auto found = displaced_.find(origin); found != displaced_.end()) {
      version = found->second;
    } else if (const std::optional<Stat> stat = host::try_stat(origin); stat && stat->is_directory()) {
      version = {.stat = *stat, .origin = origin};  // only what it holds has changed
    }
    update_.entries.push_back({directory, std::string(path.name()), version ? next_id_ : kWhiteout});
    if (!version) return;
    version->id = take_next(next_id_);
    if (version->origin == path || (version->origin == origin && tree_.base(origin) == nullptr))
      rest_on_host(*version->origin, version->target);
    if (version->stat.is_directory()) {
      version->origin = origin;
      follow_directory(std::move(*version), path, nullptr);
    } else {
      version->stat.links = 1;
      update_.versions.push_back(std::move(*version));
    }
  }

  void rest_on_host(const AbsolutePath& path, const std::string& target) {
    if (const std::optional<Stat> stat = host::try_stat(path))
      update_.bases.push_back({path, Base{.stat = *stat, .target = target}});
  }

  const Tree& tree_;
  const Displaced displaced_;
  NodeId next_id_ = kRootNode;
  Update update_;
};

}  // namespace

Update follow_displaced(const Tree& checkpoint, const std::vector<CommitRecord>& commits) {
  Displaced displaced = displaced_by(commits);
  return displaced.empty() ? Update() : DisplacedFollower(checkpoint, std::move(displaced)).run();
}

}  // namespace escrow::fs
