#include "fs/commit/restage.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/storage.h"
#include "fs/commit/plan.h"
#include "fs/overlay/contents.h"

namespace escrow::fs {
namespace {

using rules::FileClass;

class Builder {
 public:
  Builder(const Snapshot& snapshot, const Transaction::Examine& examine)
      : snapshot_(snapshot), examine_(examine) {}

  Update build(const Differences& differences) && {
    keep_unstaged(snapshot_.tree().root(), AbsolutePath());
    for (const auto& [path, base] : snapshot_.tree().bases()) {
      if (!is_staged(path, base.stat.is_directory())) bases_[path] = base;
    }
    for (const auto& [path, difference] : differences) add(path, difference);
    const std::vector<Version> nameless = count_host_links(differences);
    for (const auto& [path, name] : names_) {
      if (name.version) ++name_counts_[name.version->id];
    }

    directories_[AbsolutePath()] = {.id = kRootNode, .origin = AbsolutePath()};
    for (const auto& [path, name] : names_) place(path, name);
    for (const Version& file : nameless) update_.versions.emplace_back(file).id = take_next(next_id_);
    directories_.erase(AbsolutePath());
    for (auto& [path, version] : directories_) update_.versions.push_back(std::move(version));
    for (auto& [path, base] : bases_) update_.bases.push_back({path, std::move(base)});
    return std::move(update_);
  }

 private:
  struct Name {
    std::optional<Version> version;  // nothing where the host's entry is removed
    bool rebuilt = false;            // from a difference, rather than kept as it was
    bool was_directory = false;
  };

  struct LinkedFile {
    Version untouched;            // the host's, with a link for each name that no difference covers
    std::vector<Version*> names;  // that the differences give it
    bool is_written = false;      // so that each of its names is a difference
  };

  bool is_staged(const AbsolutePath& path, bool is_directory) const {
    return snapshot_.lower().class_of(path, is_directory) == FileClass::stage;
  }

  void keep_unstaged(const Node& directory, const AbsolutePath& above) {
    for (const auto& [name, entry] : directory.directory->entries) {
      if (!entry.staged || (entry.node != nullptr && entry.node->staged->hidden)) continue;
      const AbsolutePath path = above / name;
      const bool is_directory = entry.node != nullptr && entry.node->directory;
      if (!is_staged(path, is_directory)) {
        names_[path].version = entry.node != nullptr ? std::optional(*entry.node->staged) : std::nullopt;
      }
      if (is_directory) keep_unstaged(*entry.node, path);
    }
  }

  // A hidden entry needs no base: it shows nowhere, and is looked up afresh at the next commit.
  void add(const AbsolutePath& path, const Difference& difference) {
    if (difference.hidden && !difference.after) return;
    if (difference.before && !difference.hidden) bases_[path] = *difference.before;
    Name& name = names_[path] = {difference.after, true, difference.was_directory()};
    if (name.version && name.version->refers_to_host()) name.version->content = difference.own_copy;
    // A ref that the command packed away gets a made-up file if the commit must write it. That was never
    // staged.
    if (name.version && name.version->refers_to_host() && !name.version->origin) name.version.reset();
    if (!difference.is_directory() || difference.hidden) return;
    // All that a renamed directory holds is listed, so it no longer needs its origin.
    if (name.version->origin && name.version->origin != path)
      name.version->xattrs.carry(snapshot_.lower().xattrs(*name.version->origin));
    name.version->origin = difference.was_directory() ? std::optional(path) : std::nullopt;
    name.version->subdirectories = 0;
    // Nor that one's inode number: `find` takes two directories with one number for a loop.
    Stat& stat = name.version->stat;
    if (stat.device == 0) return;
    const Stat there = difference.was_directory() ? difference.before->stat : Stat();
    std::tie(stat.device, stat.inode, stat.born) = std::tie(there.device, there.inode, there.born);
  }

  void place(const AbsolutePath& path, const Name& name) {
    // Beneath what is removed or hidden there are no names to give.
    for (AbsolutePath above = path.parent(); !directories_.contains(above); above = above.parent()) {
      if (names_.contains(above)) return;
    }
    Version& parent = directory(path.parent());
    const bool is_directory = name.version && name.version->stat.is_directory();
    if (name.rebuilt && is_staged(path.parent(), true)) {
      parent.subdirectories += (is_directory ? 1 : 0) - (name.was_directory && parent.origin ? 1 : 0);
    }
    if (!name.version) {
      update_.entries.push_back({parent.id, std::string(path.name()), kWhiteout});
      return;
    }
    Version version = *name.version;
    const auto [number, is_first] = numbers_.try_emplace(version.id, next_id_);
    if (!is_directory && !(version.shared && version.content == kNoContent)) {
      version.stat.links = name_counts_[version.id];
      version.shared = false;
    }
    version.id = is_first || is_directory ? take_next(next_id_) : number->second;
    if (version.stat.device == 0) version.stat.inode = number_of(version.id);
    version.writing = false;
    update_.entries.push_back({parent.id, std::string(path.name()), version.id});
    if (is_directory && !version.hidden) {
      directories_[path] = std::move(version);
    } else if (is_first || is_directory) {
      update_.versions.push_back(std::move(version));
    }
  }

  // A host file with several names is one inode in the view. Its link count is the host's, less the names
  // that differences cover, plus those that they give it. The counts in their versions may date from before a
  // commit or an undo. Returns the files that show only under names that the command never touched.
  std::vector<Version> count_host_links(const Differences& differences) {
    std::map<FileId, LinkedFile> files = find_linked_files(differences);
    if (files.empty()) return {};
    for (auto& [path, name] : names_) {
      if (!name.rebuilt || !name.version || name.version->hidden || name.version->stat.is_directory())
        continue;
      const Version& version = *name.version;
      const bool is_reference = version.origin && version.content == kNoContent;
      if (!is_reference) {
        if (const auto file = files.find(version.stat.id()); file != files.end())
          file->second.is_written = true;
        continue;
      }
      if (const auto file = covered_.find(*version.origin); file != covered_.end())
        files.at(file->second).names.push_back(&*name.version);
    }

    std::vector<Version> nameless;
    for (const auto& [id, file] : files) {
      const auto changed = [](const Version* each) { return each->stat.changed; };
      Version version =
          file.names.empty() ? file.untouched : **std::ranges::max_element(file.names, {}, changed);
      const Stat& host = file.untouched.stat;
      std::tie(version.stat.device, version.stat.inode, version.stat.born) =
          std::tie(host.device, host.inode, host.born);
      version.stat.links = host.links + file.names.size();
      version.shared = true;
      for (Version* each : file.names) *each = version;
      if (file.names.empty() && !file.is_written && host.links > 0) nameless.push_back(std::move(version));
    }
    return nameless;
  }

  std::map<FileId, LinkedFile> find_linked_files(const Differences& differences) {
    std::set<uint64_t> inodes;
    for (const auto& [path, difference] : differences) {
      if (difference.before && difference.before->stat.has_other_names())
        inodes.insert(difference.before->stat.inode);
    }
    std::map<FileId, LinkedFile> files;
    for (const auto& [path, difference] : differences) {
      const Boxed<Base>& before = difference.before;
      if (!before || difference.hidden || !inodes.contains(before->stat.inode)) continue;
      const std::optional<Stat> now = examine_(path);
      if (!now || !now->has_other_names() || !is_same_inode(*now, before->stat)) continue;
      const LinkedFile file{{.stat = *now, .origin = path, .target = before->target}};
      --files.try_emplace(now->id(), file).first->second.untouched.stat.links;
      covered_[path] = now->id();
    }
    return files;
  }

  // The directories on the way to a difference are the host's.
  Version& directory(const AbsolutePath& path) {
    if (const auto known = directories_.find(path); known != directories_.end()) return known->second;
    const NodeId parent = directory(path.parent()).id;
    Version version{.id = take_next(next_id_)};
    const std::optional<Stat> stat = is_staged(path, true) ? examine_(path) : snapshot_.lower().stat(path);
    if (stat && stat->is_directory()) {
      version.stat = *stat;
      version.origin = path;
      bases_[path] = {.stat = *stat};
    } else {
      version.stat = snapshot_.tree().root().stat();
      version.stat.inode = number_of(version.id);
    }
    update_.entries.push_back({parent, std::string(path.name()), version.id});
    return directories_[path] = std::move(version);
  }

  const Snapshot& snapshot_;
  const Transaction::Examine& examine_;
  std::map<AbsolutePath, Name> names_;
  std::map<AbsolutePath, Base> bases_;
  std::map<AbsolutePath, FileId> covered_;  // the names of linked files that have a difference
  std::map<AbsolutePath, Version> directories_;
  std::unordered_map<NodeId, uint32_t> name_counts_;
  std::unordered_map<NodeId, NodeId> numbers_;  // from old to new
  NodeId next_id_ = kRootNode + 1;
  Update update_;
};

}  // namespace

void prune(Differences& differences) {
  std::erase_if(differences, [](const auto& each) { return each.second.synthetic; });
  const auto says_nothing = [](const auto& each) {
    return each.second.verdict == Verdict::same && !each.second.pinned && !each.second.is_reverted();
  };
  if (std::ranges::none_of(differences, says_nothing)) return;
  std::vector<NodeId> inodes;
  std::set<AbsolutePath> needed;
  for (const auto& each : differences) {
    if (says_nothing(each)) continue;
    const auto& [path, difference] = each;
    if (difference.after) inodes.push_back(difference.after->id);
    if (difference.is_reference()) needed.insert(*difference.after->origin);
    for (AbsolutePath above = path.parent(); needed.insert(above).second;) above = above.parent();
  }
  std::ranges::sort(inodes);
  std::erase_if(differences, [&](const auto& each) {
    const auto& [path, difference] = each;
    return says_nothing(each) && !needed.contains(path) &&
           !(difference.after && std::ranges::binary_search(inodes, difference.after->id));
  });
}

std::map<ContentId, AbsolutePath> detach(const Snapshot& snapshot, Store& store, Differences& staying,
                                         const Differences& leaving) {
  if (staying.empty()) return {};
  std::set<ContentId> taken;
  for (const auto& [path, difference] : leaving) {
    if (difference.after) taken.insert(difference.after->content);
  }
  std::map<ContentId, AbsolutePath> copies;
  std::map<NodeId, ContentId> copied;
  for (auto& [path, difference] : staying) {
    if (!difference.after || difference.is_directory() || difference.hidden) continue;
    Version& version = *difference.after;
    const bool orphaned = version.origin && !staying.contains(*version.origin);
    if (version.content != kNoContent ? taken.contains(version.content)
                                      : orphaned && version.stat.is_regular()) {
      const AbsolutePath source =
          version.content != kNoContent ? store.path_of(version.content) : *version.origin;
      if (version.content == kNoContent) {
        const Fd shown = open_shown(snapshot, source);
        if (!shown) continue;  // it is a conflict, and stays one
        version.stat.size = stat_of(shown.get()).size;
      }
      const auto [copy, is_first] = copied.try_emplace(version.id);
      if (is_first && version.content == kNoContent && snapshot.lower().rules().masks(source)) {
        const Fd shown = open_shown(snapshot, source);
        const Store::Created made = store.copy_of(shown.get(), kWholeFile);
        check(storage::sync_data(made.file.get()), "cannot sync a copy of {}", source.str());
        copy->second = made.id;
      } else if (is_first) {
        copies[copy->second = store.take_number()] = source;
      }
      version.content = copy->second;
    }
    if (!orphaned) continue;
    if (version.content != kNoContent) version.xattrs.carry(snapshot.lower().xattrs(*version.origin));
    version.origin.reset();
  }
  return copies;
}

void detach_now(const Snapshot& snapshot, Store& store, Differences& staying) {
  for (const auto& [id, source] : detach(snapshot, store, staying, {})) {
    const Fd file = disk::open(source);
    disk::make_file(store.path_of(id), {.source = file.get(), .durable = true});
  }
  store.sync_names();
}

Update restage(const Snapshot& snapshot, const Differences& differences,
               const Transaction::Examine& examine) {
  Update update = Builder(snapshot, examine).build(differences);
  Tree().apply(
      update);  // throws now, and not when a journal that cannot be replayed has replaced the old one
  return update;
}

}  // namespace escrow::fs
