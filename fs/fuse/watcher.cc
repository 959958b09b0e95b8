#include "fs/fuse/watcher.h"

#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/at_exit.h"
#include "base/diagnostics.h"
#include "base/error.h"
#include "fs/fuse/view_events.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

constexpr double kForGood = 86400;
constexpr double kBriefly = 0.5;
constexpr size_t kMostMissed = 4096;  // in one directory
constexpr size_t kMostMissedInAll = 1 << 18;

// Values of `Directory::watch` besides a watch descriptor.
constexpr int kNotTried = -1;
constexpr int kWatchFailed = -2;
constexpr int kNeedless = -3;  // nothing of the host's shows through

// Closing an inotify instance that has had a watch takes milliseconds. A command that ends sooner than this,
// and never looks into the workspace, is spared them.
constexpr std::chrono::milliseconds kShortRun(100);

constexpr uint32_t kNameEvents = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO;
constexpr uint32_t kEvents = kNameEvents | IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE_SELF;

}  // namespace

Watcher::Watcher(Inodes& inodes, ViewEvents& events)
    : mutex_(inodes.mutex()),
      inodes_(inodes),
      events_(events),
      inotify_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)),
      wake_(check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot start watching the host's files")) {}

void Watcher::start(fuse_session* session, FailureMonitor& monitor) {
  session_ = session;
  thread_ = monitor.start_thread("watcher", "The host's changes could not be followed", [this] { run(); });
}

void Watcher::stop() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  ::eventfd_write(wake_.get(), 1);
  if (thread_.joinable()) thread_.join();
}

void Watcher::watch(Node& directory) {
  mutex_.assert_held();
  if (!directory.directory) return;
  int& watch = directory.directory->kernel.watch;
  if (directory.directory->kernel.is_own && directory.staged && directory.staged->origin)
    return recheck_merged(directory);
  if (watch != kNotTried) return;
  std::optional<AbsolutePath> origin = Tree::origin_of(directory);
  if (!origin) {
    // A staged directory that replaces a host directory still needs a watch on the host's.
    directory.directory->kernel.is_own = directory.staged != nullptr;
    origin = Tree::path_of(directory);
    if (!origin || !inodes_.has_base(*origin)) {
      watch = kNeedless;
      return;
    }
  }
  if (std::chrono::steady_clock::now() - started_ < kShortRun &&
      inodes_.lower().class_of(*origin, true) != rules::FileClass::stage) {
    return;
  }
  const Fd opened = host::try_open(inodes_.lower().rules().source_of(*origin), O_PATH | O_DIRECTORY);
  // inotify takes a watch on a shared disk too, and then reports only what this kernel does.
  watch = opened && !host::is_on_shared_disk(opened.get())
              ? ::inotify_add_watch(inotify_.get(), fmt::format("/proc/self/fd/{}", opened.get()).c_str(),
                                    kEvents | IN_ONLYDIR | IN_EXCL_UNLINK)
              : -1;
  if (watch >= 0) {
    watches_.emplace(watch, directory.id);
  } else {
    watch = directory.directory->kernel.is_own ? kNeedless : kWatchFailed;
  }
}

void Watcher::catch_up() {
  mutex_.assert_held();
  // The kernel's queue is read in fewer, and a busy host must not keep this going.
  constexpr int kMostReads = 256;
  for (int reads = 0; inotify_ && reads < kMostReads && read_events();) ++reads;
  ::eventfd_write(wake_.get(), 1);
}

void Watcher::unwatch(Node& directory) {
  mutex_.assert_held();
  const int watch = std::exchange(directory.directory->kernel.watch, kNotTried);
  missed_ -= std::exchange(directory.directory->kernel.missed, {}).size();
  if (watch < 0) return;
  const auto [first, last] = watches_.equal_range(watch);
  const auto own = std::find_if(first, last, [&](const auto& each) { return each.second == directory.id; });
  if (own != last) watches_.erase(own);
  if (!watches_.contains(watch)) ::inotify_rm_watch(inotify_.get(), watch);
}

void Watcher::rewatch(Node& directory) {
  mutex_.assert_held();
  KernelDirectory& kernel = directory.directory->kernel;
  std::vector<std::string> absent(kernel.missed.begin(), kernel.missed.end());
  const bool absences_unknown = kernel.watch == kNeedless;
  kernel.is_own = false;
  unwatch(directory);
  if (directory.kernel.lookups == 0) return;
  watch(directory);
  try {
    if (absences_unknown) absent = inodes_.resolver().candidates(directory);
  } catch (const Error& error) {
    diagnose("after a commit: {}", error.what());
  }
  inodes_.invalidate({directory.id, ""});
  for (std::string& name : absent) {
    if (!directory.directory->entries.contains(name)) inodes_.invalidate({directory.id, std::move(name)});
  }
}

bool Watcher::covers(const Node& directory) {
  return directory.directory->kernel.watch >= 0 || directory.directory->kernel.watch == kNeedless;
}

bool Watcher::covers_listing(const Node& directory) {
  return covers(directory) && std::ranges::none_of(directory.directory->entries, [](const auto& named) {
           return named.second.node != nullptr && named.second.node->is_reference();
         });
}

double Watcher::name_timeout(const Node& directory) {
  return covers(directory) ? kForGood : kBriefly;
}

double Watcher::absence_timeout(Node& directory, std::string_view name) {
  mutex_.assert_held();
  if (directory.directory->kernel.watch == kNeedless) return kForGood;
  if (!covers(directory) || directory.directory->kernel.missed.size() >= kMostMissed ||
      missed_ >= kMostMissedInAll)
    return kBriefly;
  missed_ += directory.directory->kernel.missed.emplace(name).second ? 1 : 0;
  return kForGood;
}

double Watcher::attribute_timeout(const Node& node) {
  if (node.directory) return name_timeout(node);
  if (node.staged) return node.staged->refers_to_host() ? kBriefly : kForGood;
  // A write through another name is reported to that name's directory only.
  return node.links.empty() || node.seen.links > 1 ? kBriefly : name_timeout(*node.links.back().parent);
}

void Watcher::forget_names(const Node& directory) {
  mutex_.assert_held();
  for (const auto& [name, entry] : directory.directory->entries) stale_.push_back({directory.id, name});
  for (const std::string& name : directory.directory->kernel.missed) stale_.push_back({directory.id, name});
  ::eventfd_write(wake_.get(), 1);
}

void Watcher::forget_contents(const Node& file) {
  mutex_.assert_held();
  stale_.push_back({file.id, ""});
  ::eventfd_write(wake_.get(), 1);
}

void Watcher::take_invalidations() {
  mutex_.assert_held();
  std::ranges::move(inodes_.take_invalidations(), std::back_inserter(stale_));
  ::eventfd_write(wake_.get(), 1);
}

void Watcher::await_invalidations(Files& files) {
  mutex_.assert_held();
  std::ranges::move(inodes_.take_invalidations(), std::back_inserter(awaited_));
  if (awaited_.empty()) return;
  ++awaiting_;
  const AtExit done([&] {
    mutex_.assert_held();
    if (--awaiting_ == 0) awaited_.clear();
  });
  files.unlocked([this, stale = awaited_] { invalidate(stale); });
}

// Either call fails if the kernel has forgotten already.
void Watcher::invalidate(const std::vector<Invalidation>& stale) const {
  for (const auto& [node, name] : stale) {
    if (name.empty()) {
      fuse_lowlevel_notify_inval_inode(session_, number_of(node), 0, 0);
    } else {
      fuse_lowlevel_notify_inval_entry(session_, number_of(node), name.c_str(), name.size());
    }
  }
}

void Watcher::run() {
  while (true) {
    std::array<pollfd, 2> waits = {{{inotify_.get(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
    check(uninterrupted([&] { return ::poll(waits.data(), waits.size(), -1); }), "cannot wait for inotify");
    eventfd_t count = 0;
    ::eventfd_read(wake_.get(), &count);
    std::vector<Invalidation> stale;
    {
      const MutexLock lock(mutex_);
      if (stopping_) return;
      if (waits[0].revents != 0) read_events();
      for (const HostEvent& event : std::exchange(unhandled_, {})) handle(event);
      inodes_.collect();
      stale.swap(stale_);
    }
    invalidate(stale);
  }
}

// Adds to `unhandled_`, and returns whether there were any. It does not change the tree.
bool Watcher::read_events() {
  alignas(inotify_event) std::array<char, 16384> buffer;
  const ssize_t size = ::read(inotify_.get(), buffer.data(), buffer.size());
  if (size < 0 && errno != EAGAIN) fail_errno("cannot read from inotify");
  for (ssize_t at = 0; at < size;) {
    const auto* raw = reinterpret_cast<const inotify_event*>(&buffer[at]);
    at += static_cast<ssize_t>(sizeof(inotify_event) + raw->len);
    const HostEvent& event =
        unhandled_.emplace_back(HostEvent{raw->wd, raw->mask, raw->len > 0 ? raw->name : ""});
    for (auto [each, last] = watches_.equal_range(event.watch); each != last; ++each) {
      const Node* directory = inodes_.find(each->second);
      if (directory != nullptr && !event.name.empty())
        events_.host_changed(*directory, event.name, event.mask);
    }
  }
  return size > 0;
}

void Watcher::handle(const HostEvent& event) {
  if ((event.mask & IN_Q_OVERFLOW) != 0) {
    recheck_all(inodes_.root());
    return;
  }
  std::vector<NodeId> watchers;
  for (auto [at, last] = watches_.equal_range(event.watch); at != last; ++at) watchers.push_back(at->second);
  for (const NodeId id : watchers) {
    Node* directory = inodes_.find(id);
    if (directory == nullptr) continue;
    if ((event.mask & (IN_IGNORED | IN_MOVE_SELF)) != 0) {
      recheck_all(*directory);
      continue;
    }
    if (directory->directory->kernel.is_own && !directory->links.empty()) {
      const Link link = directory->links.back();
      recheck(*link.parent, link.name, false);
    }
    const bool renamed = (event.mask & kNameEvents) != 0;
    if (renamed || event.name.empty()) stale_.push_back({id, ""});
    if (!event.name.empty()) recheck(*directory, event.name, renamed);
  }
}

// Invalidating a dentry detaches mounts beneath it and breaks getcwd, so skip names that are still valid.
void Watcher::recheck(Node& directory, const std::string& name, bool renamed) {
  const auto& entries = directory.directory->entries;
  const auto entry = entries.find(name);
  Node* known = entry == entries.end() ? nullptr : entry->second.node;
  if (known == nullptr) {
    if (renamed) stale_.push_back({directory.id, name});
    return;
  }
  const bool has_own_bytes = known->content() != kNoContent;
  if (!has_own_bytes) stale_.push_back({known->id, ""});
  try {
    const bool holds = inodes_.resolver().child(directory, name).node == known;
    if (holds && has_own_bytes) return;
    if (holds && known->directory && known->directory->kernel.is_own) watch(*known);
    if (holds && known->kernel.lookups > 0) return;
  } catch (const Error& error) {
    diagnose("after a change on the host: {}", error.what());
  }
  stale_.push_back({directory.id, name});
}

// For a directory of the command's that has begun to show the host's.
void Watcher::recheck_merged(Node& directory) {
  directory.directory->kernel.is_own = false;
  unwatch(directory);
  watch(directory);
  stale_.push_back({directory.id, ""});
  for (const host::Name& each : host::list(*directory.staged->origin)) recheck(directory, each.name, true);
  ::eventfd_write(wake_.get(), 1);
}

// For when events were lost, or the watch is no longer on the directory that the path names.
void Watcher::recheck_all(Node& directory) {
  std::vector<std::string> names(directory.directory->kernel.missed.begin(),
                                 directory.directory->kernel.missed.end());
  for (const auto& [name, entry] : directory.directory->entries) names.push_back(name);
  const bool watched = directory.directory->kernel.watch >= 0;
  unwatch(directory);
  if (watched) watch(directory);
  if (watched) events_.lost_events(directory);
  stale_.push_back({directory.id, ""});
  for (const std::string& name : names) {
    recheck(directory, name, true);
    const auto entry = directory.directory->entries.find(name);
    Node* node = entry == directory.directory->entries.end() ? nullptr : entry->second.node;
    if (node != nullptr && node->directory) recheck_all(*node);
  }
}

}  // namespace escrow::fs
