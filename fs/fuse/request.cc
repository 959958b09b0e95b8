#include "fs/fuse/request.h"

#include "base/diagnostics.h"

namespace escrow::fs {
namespace {

constexpr int kFirstInternalErrno = 512;

}  // namespace

Mount::Mount(Overlay& overlay, audit::Sink& log, uid_t user, gid_t group, pid_t warming_thread,
             FailureMonitor& monitor)
    : inodes(overlay),
      mutex(inodes.mutex()),
      uid(user),
      gid(group),
      warmer(warming_thread),
      events(*this, monitor),
      watcher(inodes, events),
      file_audit(log),
      files(inodes, [this](const std::function<void()>& work) { workers.run_slow(work); }),
      pages(files, session) {}

Request::Request(fuse_req_t request)
    : raw(request),
      mount(*static_cast<Mount*>(fuse_req_userdata(request))),
      inodes(mount.inodes),
      files(mount.files),
      pages(mount.pages),
      prefetch_throttle(mount.prefetch_throttle),
      lock_(mount.mutex),
      file_audit_(mount.file_audit) {
  const pid_t thread = fuse_req_ctx(raw)->pid;
  if (thread != 0 && thread != mount.warmer) prefetch_throttle.note_request_of_command();
}

Node& Request::node(fuse_ino_t id) const {
  Node* found = inodes.find(NodeId{id});
  if (found == nullptr) refuse(ESTALE);
  return *found;
}

AbsolutePath Request::path(const Node& node) {
  if (std::optional<AbsolutePath> named = Tree::path_of(node)) return std::move(*named);
  return Tree::origin_of(node).value_or(AbsolutePath("/(deleted)"));
}

Actor Request::attempt(Action action) {
  action_ = std::move(action);
  process_ = file_audit_.identify(fuse_req_ctx(raw)->pid);
  return {process_.pid, [this] {
            const Action allowed = *std::exchange(action_, std::nullopt);
            try {
              file_audit_.record(allowed, process_, audit::Decision::allow);
            } catch (const Error& error) {
              throw Error(error.what(), EIO);
            }
          }};
}

void Request::log_denial() {
  try {
    if (action_) file_audit_.record(*action_, process_, audit::Decision::deny);
  } catch (const std::exception& error) {
    diagnose("a refusal was not logged: {}", error.what());
  }
}

void Request::answer_failure(const std::exception& error) noexcept {
  const auto* known = dynamic_cast<const Error*>(&error);
  int code = known != nullptr && known->code() != 0 ? known->code() : EIO;
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) code = ENOMEM;
  if (code == EACCES || code == EPERM || code == EROFS) log_denial();
  if (code == EIO || code == ENOSPC || code == EMFILE) diagnose("a request failed: {}", error.what());
  // To the kernel, ENOSYS would mean that no such request can ever be served. It refuses a reply with one of
  // its internal codes, which NFS lets out, and the request would then wait for ever.
  fuse_reply_err(raw, code == ENOSYS || code >= kFirstInternalErrno ? EIO : code);
}

struct stat Request::identity(Node& node) {
  struct stat shown{};
  shown.st_ino = inodes.inode_number(node);
  shown.st_mode = node.stat().mode;
  return shown;
}

struct stat Request::attributes(Node& node) {
  const Stat stat = inodes.as_shown(node);
  struct stat shown = identity(node);
  shown.st_mode = stat.mode;
  shown.st_nlink = node.removed() ? 0 : stat.links;
  shown.st_uid = mount.uid;
  shown.st_gid = mount.gid;
  shown.st_size = static_cast<off_t>(pages.size_to_show(node, stat.size));
  shown.st_blocks = static_cast<blkcnt_t>(stat.blocks);
  shown.st_blksize = 4096;
  shown.st_atim = stat.accessed.spec();
  shown.st_mtim = stat.modified.spec();
  shown.st_ctim = stat.changed.spec();
  return shown;
}

fuse_entry_param Request::entry(const Node& directory, Node& node) {
  node.kernel.name_cached =
      Watcher::covers(directory) && !node.stat().has_other_names() && !node.is_reference();
  return {.ino = number_of(node.id),
          .attr = attributes(node),
          .attr_timeout = Watcher::attribute_timeout(node),
          .entry_timeout = Watcher::name_timeout(directory)};
}

void Request::answer_entry(const Node& directory, Node& node) {
  const fuse_entry_param described = entry(directory, node);
  if (fuse_reply_entry(raw, &described) == 0) ++node.kernel.lookups;
}

void Request::answer_attributes(Node& node) {
  const struct stat shown = attributes(node);
  fuse_reply_attr(raw, &shown, Watcher::attribute_timeout(node));
}

}  // namespace escrow::fs
