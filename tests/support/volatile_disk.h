#pragma once

#include <sys/stat.h>

#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.h"
#include "base/storage.h"

namespace escrow::test {

// Follows the calls of base/storage.h on real files, and can take back what they have not synced.
//
// - What exists when it is made counts as synced.
// - Syncing a file saves its bytes and not its name. Syncing a directory saves the changes to its entries,
//   and not its own name.
// - A change to entries is atomic, a rename between directories too. Changes to one entry reach the disk in
//   order, and so do emptying a directory and removing it. Other changes reach it in any order.
// - Modes are never lost.
// - What comes back is the same inode, with its birth time. Only its time of change is new.
//
// For one thread, and files on the filesystems of /dev/shm and of the temporary directory. Its own failures
// throw `std::logic_error`.
class VolatileDisk {
 public:
  // Of what was not synced.
  enum class Loss {
    everything,
    bytes,    // names survive
    names,    // bytes survive
    mixture,  // each name and each file by chance, and a file may keep a part of what was appended
  };

  VolatileDisk();
  VolatileDisk(const VolatileDisk&) = delete;
  VolatileDisk& operator=(const VolatileDisk&) = delete;
  ~VolatileDisk();

  // Leaves the files as a restart would find them, and follows no more calls.
  void cut_power(Loss loss, unsigned seed = 0);

 private:
  using InodeId = std::pair<dev_t, ino_t>;

  // An O_PATH descriptor, which follows renames and keeps the number from being used again.
  struct Inode {
    Fd handle;
    InodeId id;
    mode_t type = 0;
  };

  struct EntryChange {
    const Inode* directory;
    std::string name;
    const Inode* before;  // null for none
    const Inode* after = nullptr;
  };

  // What one call did.
  struct Change {
    std::vector<EntryChange> entries;
    const Inode* removed_directory = nullptr;
    bool durable = false;
  };

  struct Contents {
    std::string bytes;
    timespec modified{};
  };

  ssize_t follow(const storage::Call& call, const storage::SystemCall& run);
  ssize_t change_entries(const storage::Call& call, const storage::SystemCall& run);
  void sync(const Inode& inode);
  void make_durable(size_t index);
  void take_back(const Change& change);
  void restore(const Inode& file, Contents synced, Loss loss, std::mt19937& random);

  const Inode* find(int directory, const char* name, int flags = O_NOFOLLOW);
  const Inode* find(int file);
  static Contents contents_of(const Inode& file);
  std::string spare_name(const Inode& inode);
  void move_aside(const EntryChange& entry, const Inode& inode);
  void remove_spares();

  std::map<InodeId, Inode> inodes_;
  std::vector<Change> changes_;          // in the order of their calls
  std::map<InodeId, Contents> synced_;   // of each file that may differ from that by now
  std::map<dev_t, std::string> spares_;  // directories that hold removed inodes
  size_t spare_names_ = 0;
  std::unique_ptr<storage::Hook> hook_;
  bool following_ = true;
};

}  // namespace escrow::test
