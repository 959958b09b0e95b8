// The requests of `escrow mount` that change nothing.
#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <climits>

#include "base/file.h"
#include "fs/mount/mount_state.h"
#include "fs/overlay/access.h"

namespace escrow::fs {
namespace {

void look_up_name(fuse_req_t raw, fuse_ino_t parent, const char* name) {
  MountState::serve(raw, [&](MountState& state) {
    state.settle();
    MountState::Inode* const found = state.table.child(state.inode(parent), name);
    if (found == nullptr) return static_cast<void>(fuse_reply_err(raw, ENOENT));
    // A lookup is all that the kernel asks before a program watches a directory.
    if (found->stat.is_directory()) state.table.children(*found);
    MountState::answer_entry(raw, *found);
  });
}

void forget_inode(fuse_req_t raw, fuse_ino_t id, uint64_t lookups) {
  MountState::serve(raw, [&](MountState& state) {
    if (MountState::Inode* inode = state.table.find(id)) state.table.forget(*inode, lookups);
    fuse_reply_none(raw);
  });
}

void describe_inode(fuse_req_t raw, fuse_ino_t id, fuse_file_info* /*handle*/) {
  MountState::serve(raw, [&](MountState& state) {
    state.settle();
    const struct stat shown = MountState::attributes(state.inode(id));
    fuse_reply_attr(raw, &shown, 0);
  });
}

void check_mode(fuse_req_t raw, fuse_ino_t id, int wanted) {
  MountState::serve(raw, [&](MountState& state) {
    const MountState::Inode& inode = state.inode(id);
    if ((wanted & W_OK) != 0 && !state.writer) refuse(EROFS);
    if ((wanted & W_OK) != 0 && state.table.view().conceals(inode.path)) refuse(EACCES);
    const auto owners = static_cast<int>(inode.stat.mode >> 6);
    fuse_reply_err(raw, (wanted & ~owners & (R_OK | W_OK | X_OK)) == 0 ? 0 : EACCES);
  });
}

void read_target(fuse_req_t raw, fuse_ino_t id) {
  MountState::serve(raw, [&](MountState& state) {
    const MountState::Inode& link = state.inode(id);
    if (link.removed) refuse(ESTALE);
    fuse_reply_readlink(raw, state.table.view().target_of(link.path).c_str());
  });
}

void open_shown_file(fuse_req_t raw, fuse_ino_t id, fuse_file_info* handle) {
  MountState::serve(raw, [&](MountState& state) {
    state.settle();
    state.table.follow_host(false);
    const MountState::Inode& inode = state.inode(id);
    if (inode.removed) refuse(ESTALE);
    MountState::OpenFile file = {.version = inode.stat};
    if ((handle->flags & O_ACCMODE) != O_RDONLY || (handle->flags & O_TRUNC) != 0) {
      file.writable = open_in_session(state, inode.path, (handle->flags & (O_APPEND | O_TRUNC)) | O_CREAT,
                                      inode.stat.permissions());
      handle->direct_io = true;
    } else {
      file.bytes = state.table.view().open(inode.path);
    }
    handle->fh = state.add_handle(std::move(file));
    if (fuse_reply_open(raw, handle) != 0) state.handles.erase(handle->fh);
  });
}

void read_bytes(fuse_req_t raw, fuse_ino_t id, size_t size, off_t offset, fuse_file_info* handle) {
  MountState::serve(raw, [&](MountState& state) {
    state.settle();
    const MountState::Inode& inode = state.inode(id);
    MountState::OpenFile& file = state.handles.at(handle->fh);
    if (inode.removed && file.writable) refuse(ESTALE);
    if (!inode.removed && (!file.bytes || !file.version.same_version(inode.stat))) {
      file.bytes = state.table.view().open(inode.path);
      file.version = inode.stat;
    }
    const Side& side = *file.bytes;
    const std::string bytes = side.file
                                  ? read_at(side.file.get(), offset, size, inode.path.str())
                                  : side.target.substr(std::min<size_t>(offset, side.target.size()), size);
    fuse_reply_buf(raw, bytes.data(), bytes.size());
  });
}

void open_listing(fuse_req_t raw, fuse_ino_t /*id*/, fuse_file_info* handle) {
  MountState::serve(raw, [&](MountState& state) {
    handle->fh = state.add_handle({});
    if (fuse_reply_open(raw, handle) != 0) state.handles.erase(handle->fh);
  });
}

void read_listing(fuse_req_t raw, fuse_ino_t id, size_t size, off_t offset, fuse_file_info* handle) {
  MountState::serve(raw, [&](MountState& state) {
    auto& listing = state.handles.at(handle->fh).listing;
    if (offset == 0) {
      state.settle();
      MountState::Inode& directory = state.inode(id);
      listing = {{".", MountState::attributes(directory)}, {"..", MountState::attributes(directory)}};
      for (const auto& [name, inode] : state.table.children(directory))
        listing.emplace_back(name, MountState::attributes(*inode));
    }
    std::string buffer(size, '\0');
    size_t used = 0;
    for (auto at = static_cast<size_t>(offset); at < listing.size(); ++at) {
      const size_t needed =
          fuse_add_direntry(raw, buffer.data() + used, size - used, listing[at].first.c_str(),
                            &listing[at].second, static_cast<off_t>(at + 1));
      if (needed > size - used) break;
      used += needed;
    }
    fuse_reply_buf(raw, buffer.data(), used);
  });
}

void release_handle(fuse_req_t raw, fuse_ino_t /*id*/, fuse_file_info* handle) {
  MountState::serve(raw, [&](MountState& state) {
    state.handles.erase(handle->fh);
    fuse_reply_err(raw, 0);
  });
}

void describe_workspace_disk(fuse_req_t raw, fuse_ino_t /*id*/) {
  MountState::serve(raw, [&](MountState& state) {
    struct statvfs disk{};
    check(::statvfs(state.table.view().workspace().c_str(), &disk), "cannot examine the workspace's disk");
    disk.f_namemax = NAME_MAX;
    fuse_reply_statfs(raw, &disk);
  });
}

}  // namespace

void add_mount_reads(fuse_lowlevel_ops& operations) {
  operations.lookup = look_up_name;
  operations.forget = forget_inode;
  operations.getattr = describe_inode;
  operations.access = check_mode;
  operations.readlink = read_target;
  operations.open = open_shown_file;
  operations.read = read_bytes;
  operations.release = release_handle;
  operations.opendir = open_listing;
  operations.readdir = read_listing;
  operations.releasedir = release_handle;
  operations.statfs = describe_workspace_disk;
}

}  // namespace escrow::fs
