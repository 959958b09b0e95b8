#include "fs/mount/node_table.h"

#include <fcntl.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/diagnostics.h"
#include "base/error.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

bool is_same_inode(const Stat& old, const Stat& now) {
  return old.type() == now.type() && (now.is_directory() || old.inode == now.inode);
}

}  // namespace

NodeTable::NodeTable(std::unique_ptr<const FilteredView> view, Report report)
    : view_(std::move(view)),
      report_(std::move(report)),
      inotify_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  const std::optional<Stat> top = view_->find(view_->workspace());
  if (!top) fail("the workspace {} is gone", view_->workspace().str());
  children(add(view_->workspace(), *top));
  watch_changed_directories();
}

NodeTable::Inode& NodeTable::add(const AbsolutePath& path, const Stat& stat) {
  const fuse_ino_t id = next_id_++;
  return *(inodes_[id] = std::make_unique<Inode>(Inode{id, path, stat}));
}

NodeTable::Inode& NodeTable::add_removed(const AbsolutePath& path, mode_t mode) {
  Inode& inode = add(path, {.mode = mode, .modified = Time::now(), .changed = Time::now()});
  inode.removed = true;
  return inode;
}

void NodeTable::remove(Inode& inode) {
  inode.removed = true;
  if (inode.children) {
    for (const auto& [name, below] : *inode.children) remove(*below);
    inode.children.reset();
  }
  forget(inode, 0);
}

// One that has a name stays, since a watcher may hold a directory whose parent the kernel has forgotten.
void NodeTable::forget(Inode& inode, uint64_t lookups) {
  inode.lookups -= std::min(lookups, inode.lookups);
  if (inode.removed && inode.lookups == 0) inodes_.erase(fuse_ino_t{inode.id});
}

NodeTable::Inode* NodeTable::find(fuse_ino_t id) const {
  const auto found = inodes_.find(id);
  return found == inodes_.end() ? nullptr : found->second.get();
}

const std::map<std::string, NodeTable::Inode*, std::less<>>& NodeTable::children(Inode& directory) {
  if (directory.children) return *directory.children;
  directory.children.emplace();
  if (directory.removed) return *directory.children;
  watch(directory.path);
  try {
    for (const auto& [name, stat] : view_->list(directory.path))
      directory.children->emplace(name, &add(directory.path / name, stat));
  } catch (const Error& error) {
    diagnose("the mount shows an empty directory: {}", error.what());
  }
  return *directory.children;
}

NodeTable::Inode* NodeTable::child(Inode& directory, std::string_view name) {
  const auto& all = children(directory);
  const auto found = all.find(name);
  return found == all.end() ? nullptr : found->second;
}

void NodeTable::set_path(Inode& inode, const AbsolutePath& path) {
  inode.path = path;
  if (!inode.children) return;
  for (const auto& [name, below] : *inode.children) set_path(*below, path / name);
}

void NodeTable::move(Inode& from, const std::string& name, Inode& to, const std::string& new_name) {
  Inode* const moved = child(from, name);
  Inode* const replaced = child(to, new_name);
  if (moved == nullptr || moved == replaced) return;
  if (replaced != nullptr) remove(*replaced);
  from.children->erase(name);
  (*to.children)[new_name] = moved;
  set_path(*moved, to.path / new_name);
}

void NodeTable::watch(const AbsolutePath& directory) {
  constexpr uint32_t kWatched = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF;
  unwatched_.erase(directory);
  const Fd opened = host::try_open(directory, O_PATH | O_DIRECTORY);
  if (!opened) return;  // its parent's watch tells when the host gets one
  const std::string place = fmt::format("/proc/self/fd/{}", opened.get());
  const int watch = host::is_on_shared_disk(opened.get())
                        ? -1
                        : ::inotify_add_watch(inotify_.get(), place.c_str(), kWatched | IN_EXCL_UNLINK);
  if (watch >= 0) {
    watches_[watch] = directory;
  } else {
    unwatched_.insert(directory);
  }
}

// The view depends on the host's files there, listed or not. It may have missed an edit before a new watch.
void NodeTable::watch_changed_directories() {
  const size_t known = watches_.size();
  for (const auto& [path, names] : view_->changed_directories()) watch(path);
  is_outdated_ = watches_.size() > known;
}

void NodeTable::relist(Inode& directory) {
  watch(directory.path);
  std::map<std::string, Stat> listing = view_->list(directory.path);
  auto& known = *directory.children;
  for (auto at = known.begin(); at != known.end();) {
    Inode& inode = *at->second;
    const auto now = listing.find(at->first);
    FileEvent event = {directory.id, at->first, inode.stat.type(), inode.id};
    if (now == listing.end() || !is_same_inode(inode.stat, now->second)) {
      event.renamed = event.written = true;
      report_(inode.path, std::move(event));
      remove(inode);
      at = known.erase(at);
      continue;
    }
    const Stat old = std::exchange(inode.stat, now->second);
    event.written = !old.is_directory() && !old.same_bytes(inode.stat);
    if (event.written || old.mode != inode.stat.mode) report_(inode.path, std::move(event));
    listing.erase(now);
    ++at;
  }
  for (const auto& [name, stat] : listing) {
    known.emplace(name, &add(directory.path / name, stat));
    report_(directory.path / name, {directory.id, name, 0, 0, true, true});
  }
}

NodeTable::Inode* NodeTable::listed_at(const AbsolutePath& path) const {
  const std::vector<std::string_view> names = path.components();
  Inode* inode = find(FUSE_ROOT_ID);
  for (size_t i = view_->workspace().components().size(); i < names.size(); ++i) {
    const auto below = inode->children->find(names[i]);
    if (below == inode->children->end() || !below->second->children) return nullptr;
    inode = below->second;
  }
  return inode;
}

void NodeTable::relist_all(const std::set<AbsolutePath>& directories) {
  for (const AbsolutePath& path : directories) {
    try {
      if (Inode* directory = listed_at(path)) relist(*directory);
    } catch (const Error& error) {
      diagnose("the mount keeps an old listing: {}", error.what());
    }
  }
}

void NodeTable::show(std::unique_ptr<const FilteredView> view) {
  std::set<AbsolutePath> directories;
  for (const FilteredView* each : {view_.get(), view.get()}) {
    for (const auto& [path, names] : each->changed_directories()) directories.insert(path);
  }
  view_ = std::move(view);
  watch_changed_directories();
  relist_all(directories);
}

void NodeTable::follow_host(bool poll) {
  std::set<AbsolutePath> directories = poll ? unwatched_ : std::set<AbsolutePath>();
  alignas(inotify_event) std::array<char, 16384> buffer;
  for (ssize_t size = 0; (size = ::read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(&buffer[at]);
      at += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
      if ((event->mask & (IN_Q_OVERFLOW | IN_MOVE_SELF)) != 0) {
        for (const auto& [descriptor, path] : watches_) directories.insert(path);
      }
      const auto watched = watches_.find(event->wd);
      if (watched == watches_.end()) continue;
      directories.insert(watched->second);
      if (event->len > 0 && view_->depends_on(watched->second / event->name)) is_outdated_ = true;
      if ((event->mask & IN_ISDIR) != 0 && event->len > 0) directories.insert(watched->second / event->name);
      if ((event->mask & IN_IGNORED) != 0) watches_.erase(watched);
    }
  }
  relist_all(directories);
}

}  // namespace escrow::fs
