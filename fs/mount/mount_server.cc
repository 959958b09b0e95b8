#include "fs/mount/mount_server.h"

#include <fcntl.h>

#include <array>
#include <cstdlib>

#include "base/handle.h"
#include "fs/mount/mount_state.h"

namespace escrow::fs {
namespace {

EventRaiser& raiser_of_mount(fuse_req_t raw) {
  return MountState::of(raw).raiser;
}

}  // namespace

class MountServer::Session {
 public:
  Session(const AbsolutePath& folder, std::unique_ptr<const FilteredView> view, std::optional<Writer> writer,
          FailureMonitor& monitor)
      : state(folder, std::move(view), std::move(writer), monitor) {
    fuse_lowlevel_ops operations{};
    add_mount_reads(operations);
    add_mount_writes(operations);
    EventRaiser::intercept<raiser_of_mount>(operations);
    // Not "ro", even without a writer: the kernel would refuse the calls that raise events.
    std::array<std::string, 2> words = {"escrow", "-ofsname=escrow,subtype=escrow-mount,nosuid,nodev"};
    std::array<char*, 3> argv = {words[0].data(), words[1].data(), nullptr};
    fuse_args arguments = FUSE_ARGS_INIT(2, argv.data());
    fuse.reset(fuse_session_new(&arguments, &operations, sizeof operations, &state));
    fuse_opt_free_args(&arguments);
    if (!fuse || fuse_session_mount(fuse.get(), folder.c_str()) != 0)
      fail("cannot mount {}; that needs fusermount3, from the package fuse3, and a folder of your own",
           folder.str());
    // A request that poll has announced may be withdrawn before it is read.
    ::fcntl(fuse_session_fd(fuse.get()), F_SETFL, O_NONBLOCK);
    state.device = device_of(folder);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // The device closes first, which ends the wait of the raiser's thread.
  ~Session() {
    fuse_session_unmount(fuse.get());
    fuse.reset();
    std::free(buffer.mem);
  }

  MountState state;
  Handle<fuse_session, fuse_session_destroy> fuse;
  fuse_buf buffer{};
};

MountServer::MountServer(const AbsolutePath& folder, std::unique_ptr<const FilteredView> view,
                         std::optional<Writer> writer, FailureMonitor& monitor)
    : session_(std::make_unique<Session>(folder, std::move(view), std::move(writer), monitor)) {}

MountServer::~MountServer() = default;

int MountServer::fd() const {
  return fuse_session_fd(session_->fuse.get());
}

bool MountServer::serve() {
  const int size = fuse_session_receive_buf(session_->fuse.get(), &session_->buffer);
  if (size > 0) fuse_session_process_buf(session_->fuse.get(), &session_->buffer);
  return size > 0 || size == -EAGAIN || size == -EINTR;
}

void MountServer::show(std::unique_ptr<const FilteredView> view) {
  const MutexLock lock(session_->state.mutex);
  session_->state.table.show(std::move(view));
}

void MountServer::follow_host() {
  const MutexLock lock(session_->state.mutex);
  session_->state.settle();
  session_->state.table.follow_host(true);
}

bool MountServer::is_outdated() const {
  const MutexLock lock(session_->state.mutex);
  return session_->state.table.is_outdated();
}

}  // namespace escrow::fs
