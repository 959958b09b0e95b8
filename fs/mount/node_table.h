#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "base/fd.h"
#include "fs/fuse/event_raiser.h"
#include "fs/mount/filtered_view.h"

namespace escrow::fs {

// The inodes of `escrow mount`. It keeps the listing of each directory that the kernel has looked up, and
// reports how those differ when the view or the host changes. For one thread at a time.
class NodeTable {
 public:
  struct Inode {
    fuse_ino_t id = 0;
    AbsolutePath path;  // in the workspace
    Stat stat;
    uint64_t lookups = 0;
    bool removed = false;
    std::optional<std::map<std::string, Inode*, std::less<>>> children;  // once a directory is listed
  };

  using Report = std::function<void(const AbsolutePath& path, FileEvent event)>;

  NodeTable(std::unique_ptr<const FilteredView> view, Report report);

  const FilteredView& view() const { return *view_; }
  void show(std::unique_ptr<const FilteredView> view);

  // Catches up with the host's changes. With `poll`, also where inotify cannot tell of them.
  void follow_host(bool poll);

  // Whether the host has since changed a file that the view was made from.
  bool is_outdated() const { return is_outdated_; }

  // Null if there is none.
  Inode* find(fuse_ino_t id) const;
  Inode* child(Inode& directory, std::string_view name);
  const std::map<std::string, Inode*, std::less<>>& children(Inode& directory);

  // An inode with no name, for a new file that is withheld at once.
  Inode& add_removed(const AbsolutePath& path, mode_t mode);

  // After a rename through the mount, which the kernel has applied to its own inodes.
  void move(Inode& from, const std::string& name, Inode& to, const std::string& new_name);

  void forget(Inode& inode, uint64_t lookups);

 private:
  Inode& add(const AbsolutePath& path, const Stat& stat);
  void remove(Inode& inode);
  void watch(const AbsolutePath& directory);
  void watch_changed_directories();
  void relist(Inode& directory);
  void relist_all(const std::set<AbsolutePath>& directories);
  Inode* listed_at(const AbsolutePath& path) const;
  static void set_path(Inode& inode, const AbsolutePath& path);

  std::unique_ptr<const FilteredView> view_;
  bool is_outdated_ = false;
  const Report report_;
  std::unordered_map<fuse_ino_t, std::unique_ptr<Inode>> inodes_;
  fuse_ino_t next_id_ = FUSE_ROOT_ID;
  Fd inotify_;
  std::map<int, AbsolutePath> watches_;
  std::set<AbsolutePath> unwatched_;
};

}  // namespace escrow::fs
