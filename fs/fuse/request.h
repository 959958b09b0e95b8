#pragma once

#include <fuse_lowlevel.h>

#include <atomic>

#include "base/error.h"
#include "fs/fuse/file_audit.h"
#include "fs/fuse/page_cache.h"
#include "fs/fuse/prefetch_throttle.h"
#include "fs/fuse/view_events.h"
#include "fs/fuse/watcher.h"
#include "fs/fuse/workers.h"
#include "fs/overlay/files.h"
#include "fs/overlay/inodes.h"

namespace escrow::fs {

// What all requests of one mount share.
struct Mount {
  Mount(Overlay& overlay, audit::Sink& log, uid_t user, gid_t group, pid_t warming_thread,
        FailureMonitor& monitor) NO_THREAD_SAFETY_ANALYSIS;

  Inodes inodes GUARDED_BY(mutex);
  Mutex& mutex;  // the overlay's
  const uid_t uid;
  const gid_t gid;
  const pid_t warmer;
  fuse_session* session = nullptr;
  std::atomic<bool> is_negotiating = false;  // the next write answers the kernel's first request
  Workers workers;
  ViewEvents events;
  Watcher watcher;
  PrefetchThrottle prefetch_throttle GUARDED_BY(mutex);
  FileAudit file_audit GUARDED_BY(mutex);
  Files files GUARDED_BY(mutex);
  PageCache pages GUARDED_BY(mutex);
};

// One request from the kernel, while it holds the mutex. It is answered exactly once.
class Request {
 public:
  // Runs `handler`, which answers. What it throws becomes the answer instead: this is the one place where
  // errors turn into errno.
  template <typename Handler>
  static void serve(fuse_req_t raw, Handler handler) noexcept {
    Request request(raw);
    try {
      handler(request);
    } catch (const std::exception& error) {
      request.answer_failure(error);
    }
    request.inodes.collect();
    if (request.inodes.has_invalidations()) request.mount.watcher.take_invalidations();
    request.files.compact_if_due();
  }

  Node& node(fuse_ino_t id) const;

  // Where it is, for the log.
  static AbsolutePath path(const Node& node);
  static AbsolutePath path(Place place) { return path(place.directory) / place.name; }

  // Sets the access to log: as allowed once `Actor::announce` is called, as denied if the request fails
  // first.
  Actor attempt(Action action);
  void log_denial();

  // The inode number and the mode alone, which is all that a listing needs.
  struct stat identity(Node& node);
  struct stat attributes(Node& node);

  // Describes a node that has a name in `directory`. The caller counts the lookup once the kernel has it.
  fuse_entry_param entry(const Node& directory, Node& node);

  void answer_entry(const Node& directory, Node& node);
  void answer_attributes(Node& node);
  void answer_done() const { fuse_reply_err(raw, 0); }

  fuse_req_t raw;
  Mount& mount;

  // The parts of the mount that the mutex guards.
  Inodes& inodes;
  Files& files;
  PageCache& pages;
  PrefetchThrottle& prefetch_throttle;

 private:
  explicit Request(fuse_req_t request) NO_THREAD_SAFETY_ANALYSIS;
  void answer_failure(const std::exception& error) noexcept;

  const MutexLock lock_;
  FileAudit& file_audit_;
  std::optional<Action> action_;
  audit::Process process_;
};

// Each fills in its share of the callbacks.
void add_directory_operations(fuse_lowlevel_ops& operations);
void add_file_operations(fuse_lowlevel_ops& operations);
void add_xattr_operations(fuse_lowlevel_ops& operations);

}  // namespace escrow::fs
