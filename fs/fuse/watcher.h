#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/failure_monitor.h"
#include "base/fd.h"
#include "fs/overlay/files.h"

struct fuse_session;

namespace escrow::fs {

class ViewEvents;

// Decides how long the kernel may cache what it is told, and makes it forget when the host changes.
// What a watch covers is cached for good, anything else for half a second.
//
// The kernel takes its own locks to forget, which a request may hold while it waits for us. So this
// class's own thread tells it to, and never with the mutex held. All but `start` and `stop` need the mutex.
class Watcher {
 public:
  Watcher(Inodes& inodes, ViewEvents& events);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  void start(fuse_session* session, FailureMonitor& monitor);

  // Requests must be served until it returns.
  void stop();

  // Call it before looking into a directory, so that no change falls between the look and the watch.
  void watch(Node& directory);
  void unwatch(Node& directory);

  // Reports the host's waiting events to `ViewEvents` now, and handles them later: a borrower has just
  // rewritten the journal, so the tree must not change before it is adopted.
  void catch_up();

  // For a directory that has another origin than the kernel was told of.
  void rewatch(Node& directory);

  // Whether every change to the directory's names will be noticed.
  static bool covers(const Node& directory);

  // Whether the kernel may cache the directory's listing. A renamed file's entry depends on another
  // directory.
  static bool covers_listing(const Node& directory);

  // In seconds.
  static double name_timeout(const Node& directory);
  double absence_timeout(Node& directory, std::string_view name);
  static double attribute_timeout(const Node& node);

  // Makes the kernel ask again for each name in a directory.
  void forget_names(const Node& directory);

  // The same for a file's size and bytes.
  void forget_contents(const Node& file);

  // Passes on the overlay's invalidations, soon.
  void take_invalidations();

  // Sends the pending invalidations and waits for them, and for any in flight. The calling request must hold
  // no kernel lock.
  void await_invalidations(Files& files);

  // Makes the kernel forget now. Never with the mutex held, nor on the one thread that serves.
  void invalidate(const std::vector<Invalidation>& stale) const;

 private:
  struct HostEvent {
    int watch = -1;
    uint32_t mask = 0;
    std::string name;
  };

  void run();
  bool read_events() REQUIRES(mutex_);
  void handle(const HostEvent& event) REQUIRES(mutex_);
  void recheck(Node& directory, const std::string& name, bool renamed) REQUIRES(mutex_);
  void recheck_all(Node& directory) REQUIRES(mutex_);
  void recheck_merged(Node& directory) REQUIRES(mutex_);

  Mutex& mutex_;  // the overlay's
  Inodes& inodes_;
  ViewEvents& events_;
  fuse_session* session_ = nullptr;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  Fd inotify_;  // empty if the user has too many
  Fd wake_;
  std::multimap<int, NodeId> watches_ GUARDED_BY(mutex_);
  std::vector<HostEvent> unhandled_ GUARDED_BY(mutex_);
  std::vector<Invalidation> stale_ GUARDED_BY(mutex_);
  std::vector<Invalidation> awaited_ GUARDED_BY(mutex_);
  size_t awaiting_ GUARDED_BY(mutex_) = 0;  // requests
  size_t missed_ GUARDED_BY(mutex_) = 0;    // names in every `Directory::missed`
  bool stopping_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace escrow::fs
