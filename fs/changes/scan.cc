#include <fcntl.h>

#include <set>

#include "base/error.h"
#include "fs/changes/difference.h"
#include "fs/overlay/host.h"
#include "fs/overlay/other_names.h"

namespace escrow::fs {
namespace {

using rules::FileClass;
using rules::HostEntry;

class Scanner {
 public:
  explicit Scanner(const Snapshot& snapshot) : rules_(snapshot.lower().rules()), tree_(snapshot.tree()) {}

  Differences run() && {
    for (const auto& [path, base] : tree_.bases()) {
      if (is_staged(path, base.stat) && !Lower::is_made_up(base.stat)) found_[path].before = base;
    }
    add_entries(tree_.root(), AbsolutePath());
    add_other_names();
    for (const AbsolutePath& origin : moved_out_) contest_source(origin);
    for (const AbsolutePath& pin : tree_.pins()) {
      if (const auto directory = found_.find(pin); directory != found_.end()) directory->second.pinned = true;
      for (auto& [path, difference] : beneath(found_, pin)) difference.pinned |= tree_.is_pinned(path);
    }
    return std::move(found_);
  }

 private:
  bool is_staged(const AbsolutePath& path, const Stat& stat) const {
    return rules_.classify(path, stat.is_directory()).kind == FileClass::stage;
  }

  void add_entries(const Node& directory, const AbsolutePath& path) {
    for (const auto& [name, entry] : directory.directory->entries) {
      if (!entry.staged || entry.node == nullptr || entry.node->removed()) continue;
      const Version& version = *entry.node->staged;
      const AbsolutePath child = path / name;
      if (version.hidden) {
        carry(*version.origin, child, true);
        continue;
      }
      if (is_staged(child, version.stat)) {
        found_[child].after = version;
        ++names_[version.id];
        if (entry.node->directory && version.origin && *version.origin != child) {
          carry_entries(*version.origin, child, entry.node->directory.get(), false);
        }
      } else if (version.origin && *version.origin != child && !may_have_left(version, child)) {
        moved_out_.push_back(*version.origin);
      }
      if (entry.node->directory) add_entries(*entry.node, child);
    }
  }

  // Whether the command itself can move such a file out of the stage class, to `path`.
  bool may_have_left(const Version& version, const AbsolutePath& path) const {
    return version.content != kNoContent && rules_.classify(path, false).kind == FileClass::scratch;
  }

  // Applying only the first half of a rename would delete the file.
  void contest_source(const AbsolutePath& origin) {
    const auto found = found_.find(origin);
    if (found == found_.end() || !found->second.before) return;
    Difference& source = found->second;
    if (source.after && source.after->origin == origin) return;
    source.contest("the agent moved it to a place that a later rule covers");
    source.unforceable = source.moved_out = true;
  }

  // A renamed directory takes along whatever the host has in it now, but for the names that are staged.
  void carry_entries(const AbsolutePath& origin, const AbsolutePath& path, const Directory* staged,
                     bool hidden) {
    for (const host::Name& each : host::list(origin)) {
      if (host::is_temporary(each.name)) continue;
      if (staged != nullptr) {
        const auto entry = staged->entries.find(each.name);
        if (entry != staged->entries.end() && entry->second.staged) continue;
      }
      carry(origin / each.name, path / each.name, hidden);
    }
  }

  void carry(const AbsolutePath& origin, const AbsolutePath& path, bool hidden) {
    const std::optional<Stat> stat = host::stat(origin);
    if (!stat) return;
    hidden = hidden || rules_.classify(origin, stat->is_directory()).host != HostEntry::visible;
    const std::string target = stat->is_symlink() ? host::read_link(origin) : "";
    Difference& source = found_[origin];
    source.before = {.stat = *stat, .target = target};
    source.hidden = hidden;

    Difference& moved = found_[path];
    moved.hidden = hidden;
    if (const Version* shared = hidden ? nullptr : staged_inode(*stat)) {
      moved.after = *shared;
      ++names_[shared->id];
      return;
    }
    const NodeId id = carried_.try_emplace(stat->id(), kFirstCarried + carried_.size()).first->second;
    moved.after = {id, *stat, origin, kNoContent, target, 0, stat->has_other_names(), false, hidden};
    if (stat->is_directory()) carry_entries(origin, path, nullptr, hidden);
  }

  const Version* staged_inode(const Stat& stat) const {
    if (!stat.has_other_names()) return nullptr;
    for (const Node* node : tree_.sharing(stat)) {
      if (node->staged && node->staged->origin && is_staged(*node->staged->origin, stat))
        return node->staged.get();
    }
    return nullptr;
  }

  // A write, a chmod or an attribute reaches all names of a file, also those that the command never looked
  // up.
  void add_other_names() {
    std::set<uint64_t> sought;
    for (const auto& [id, node] : tree_.nodes()) {
      const Version* version = node->staged.get();
      if (version == nullptr || !version->shared || names_[id] >= version->stat.links) continue;
      const Base* base = version->origin ? tree_.base(*version->origin) : nullptr;
      if (base == nullptr || !is_staged(*version->origin, version->stat)) continue;
      if (version->content != kNoContent || version->stat.mode != base->stat.mode || !version->xattrs.empty())
        sought.insert(version->stat.inode);
    }
    find_names(rules_, sought, [&](const AbsolutePath& path, const Stat& stat) {
      const Version* version = staged_inode(stat);
      if (version != nullptr && !found_.contains(path))
        found_[path] = {*tree_.base(*version->origin), *version};
    });
  }

  static constexpr NodeId kFirstCarried = NodeId{uint64_t{1} << 60};

  const rules::FileRules& rules_;
  const Tree& tree_;
  Differences found_;
  std::unordered_map<NodeId, uint32_t> names_;  // how many were found of each staged inode
  std::map<FileId, NodeId> carried_;
  std::vector<AbsolutePath> moved_out_;  // the origins of renames whose new names are not in the stage class
};

void add_scratch(const Snapshot& snapshot, const Node& directory, const AbsolutePath& path,
                 std::vector<AbsolutePath>& files) {
  for (const auto& [name, entry] : directory.directory->entries) {
    if (!entry.staged || entry.node == nullptr) continue;
    if (entry.node->directory) {
      add_scratch(snapshot, *entry.node, path / name, files);
    } else if (entry.node->content() != kNoContent &&
               snapshot.lower().class_of(path / name, false) == rules::FileClass::scratch) {
      files.push_back(path / name);
    }
  }
}

// Whether a staged entry is more than the host's own, touched or on the way to others. Null is a deletion.
bool is_own_change(const Tree& tree, const Node* node, const AbsolutePath& path) {
  if (node == nullptr) return true;
  const Version& version = *node->staged;
  if (!version.origin) return !node->directory || node->directory->entries.empty();
  const Base* base = tree.base(path);
  return version.content != kNoContent || version.origin != path || !version.xattrs.empty() ||
         (base != nullptr && base->stat.mode != version.stat.mode);
}

void add_covered(const Snapshot& snapshot, const Node& directory, const AbsolutePath& path, bool is_in_stage,
                 std::vector<AbsolutePath>& files) {
  is_in_stage = is_in_stage || snapshot.lower().class_of(path, true) == FileClass::stage;
  for (const auto& [name, entry] : directory.directory->entries) {
    if (!entry.staged || (entry.node != nullptr && entry.node->staged->hidden)) continue;
    const AbsolutePath below = path / name;
    const bool is_directory = entry.node != nullptr && entry.node->directory;
    if (is_in_stage && is_own_change(snapshot.tree(), entry.node, below)) {
      const FileClass kind = snapshot.lower().class_of(below, is_directory);
      if ((kind == FileClass::hide || kind == FileClass::read) && !snapshot.tree().is_pinned(below))
        files.push_back(below);
    }
    if (is_directory) add_covered(snapshot, *entry.node, below, is_in_stage, files);
  }
}

}  // namespace

std::vector<AbsolutePath> find_covered_files(const Snapshot& snapshot) {
  std::vector<AbsolutePath> files;
  add_covered(snapshot, snapshot.tree().root(), AbsolutePath(), false, files);
  return files;
}

std::vector<AbsolutePath> find_scratch_files(const Snapshot& snapshot) {
  std::vector<AbsolutePath> files;
  add_scratch(snapshot, snapshot.tree().root(), AbsolutePath(), files);
  return files;
}

Differences scan(const Snapshot& snapshot) {
  return Scanner(snapshot).run();
}

void require_whole_renames(const Differences& differences) {
  for (const auto& [path, difference] : differences) {
    if (difference.moved_out)
      fail("the agent moved {} to a place that a later rule covers: revoke that rule first", path.str());
  }
}

Fd open_host(const AbsolutePath& path) {
  return host::try_open_regular(path);
}

Fd open_shown(const Snapshot& snapshot, const AbsolutePath& path) {
  return snapshot.lower().open_shown(path);
}

Fd open_before(const Snapshot& snapshot, const AbsolutePath& path, const Difference& difference) {
  if (!difference.before || !difference.before->stat.is_regular()) return {};
  if (difference.before->content != kNoContent) return snapshot.store().open(difference.before->content);
  return difference.host_changed ? Fd() : open_shown(snapshot, difference.before_origin.value_or(path));
}

Fd open_after(const Snapshot& snapshot, const Difference& difference) {
  if (!difference.after || !difference.after->stat.is_regular()) return {};
  if (difference.after->content != kNoContent) return snapshot.store().open(difference.after->content);
  return difference.after->origin ? open_shown(snapshot, *difference.after->origin) : Fd();
}

}  // namespace escrow::fs
