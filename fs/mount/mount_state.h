#pragma once

#include <fuse_lowlevel.h>

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/mutex.h"
#include "fs/fuse/event_raiser.h"
#include "fs/mount/mount_server.h"
#include "fs/mount/node_table.h"

namespace escrow::fs {

// What the requests of one `MountServer` share. The kernel caches no name or attribute of this mount.
class MountState : public EventRaiser::Source {
 public:
  using Inode = NodeTable::Inode;

  struct OpenFile {
    std::optional<Side> bytes;
    Stat version;                                              // of `bytes`
    Fd writable;                                               // the file inside the sandbox
    std::vector<std::pair<std::string, struct stat>> listing;  // of a directory
  };

  MountState(AbsolutePath place, std::unique_ptr<const FilteredView> view,
             std::optional<MountServer::Writer> sessions_writer, FailureMonitor& monitor);
  ~MountState() override { raiser.stop(); }

  // Runs `handler` with the mutex held. It answers; what it throws becomes the answer instead.
  template <typename Handler>
  static void serve(fuse_req_t raw, Handler handler) noexcept {
    MountState& state = of(raw);
    const MutexLock lock(state.mutex);
    try {
      handler(state);
    } catch (const std::exception& error) {
      const auto* const known = dynamic_cast<const Error*>(&error);
      fuse_reply_err(raw, known != nullptr && known->code() != 0 ? known->code() : EIO);
    }
  }
  static MountState& of(fuse_req_t raw) { return *static_cast<MountState*>(fuse_req_userdata(raw)); }

  // Makes what was written through the mount show.
  void settle();

  Inode& inode(fuse_ino_t id) const;
  static struct stat attributes(const Inode& inode);
  static void answer_entry(fuse_req_t raw, Inode& inode);
  uint64_t add_handle(OpenFile file);

  const AbsolutePath folder;
  const std::optional<MountServer::Writer> writer;
  dev_t device = 0;
  EventRaiser raiser;

  Mutex mutex;                     // guards the rest against the raiser's thread
  std::set<AbsolutePath> written;  // through the mount since `settle`. The kernel has raised their events
  NodeTable table;
  std::map<uint64_t, OpenFile> handles;

 private:
  pid_t start_toucher() override;
  std::optional<Present> prepare(const FileEvent& event) override;
  int touch(const Touch& touch) override { return perform(touch, device); }
  void answer_present(fuse_req_t raw, fuse_ino_t directory, const std::string& name) override;
  void answer_removed(fuse_req_t raw, fuse_ino_t id, mode_t type) override;

  uint64_t next_handle_ = 1;
};

// Each fills in its share of the callbacks.
void add_mount_reads(fuse_lowlevel_ops& operations);
void add_mount_writes(fuse_lowlevel_ops& operations);

// Opens a file inside the sandbox, for a request that may write.
Fd open_in_session(MountState& state, const AbsolutePath& path, int flags, mode_t mode);

}  // namespace escrow::fs
