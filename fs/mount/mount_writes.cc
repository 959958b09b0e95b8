// The requests of `escrow mount --write`. Each is repeated as a system call inside the sandbox, so the
// session stages and logs it, and raises its events, as for any process there.
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <array>
#include <cstdio>

#include "fs/mount/mount_state.h"
#include "fs/overlay/access.h"
#include "fs/overlay/contents.h"

namespace escrow::fs {
namespace {

// Inside the sandbox. The command may have put a symlink anywhere on the way since the mount last looked.
Fd open_without_symlinks(const AbsolutePath& path, int flags, mode_t mode = 0) {
  const open_how how = {static_cast<uint64_t>(flags | O_CLOEXEC),
                        (flags & O_CREAT) != 0 ? mode & ALLPERMS : 0, RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(
      check(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how), "cannot open {}", path.str())));
}

Fd open_parent_of(const AbsolutePath& path) {
  return open_without_symlinks(path.parent(), O_PATH | O_DIRECTORY);
}

void begin_change(MountState& state, const AbsolutePath& path) {
  // The folder shows a git directory as a commit would leave it: with no lock, and perhaps with another HEAD.
  if (!state.writer || state.table.view().is_in_git_directory(path)) refuse(EROFS);
  if (state.table.view().conceals(path)) {
    state.writer->refused(path);
    refuse(EACCES);
  }
  state.written.insert(path);
}

// `call` returns as a system call does. Its process ends with it, so it need close nothing.
void call_in_session(const MountState& state, int file, const std::function<int()>& call) {
  state.writer->run(file, [&] {
    check(call(), "cannot change a file");
    return Fd();
  });
}

using NameCall = std::function<int(int directory)>;

void change_name(MountState& state, const AbsolutePath& path, const NameCall& call) {
  begin_change(state, path);
  call_in_session(state, -1, [&] { return call(open_parent_of(path).release()); });
}

MountState::Inode& made_inode(MountState& state, fuse_ino_t parent, const char* name, mode_t mode) {
  state.settle();
  MountState::Inode& directory = state.inode(parent);
  MountState::Inode* const made = state.table.child(directory, name);
  return made != nullptr && made->stat.type() == (mode & S_IFMT)
             ? *made
             : state.table.add_removed(directory.path / name, mode);
}

void make_name(fuse_req_t raw, fuse_ino_t parent, const char* name, mode_t mode, const NameCall& call) {
  MountState::serve(raw, [&](MountState& state) {
    change_name(state, state.inode(parent).path / name, call);
    MountState::answer_entry(raw, made_inode(state, parent, name, mode));
  });
}

template <int Flags>
void remove_from_directory(fuse_req_t raw, fuse_ino_t parent, const char* name) {
  MountState::serve(raw, [&](MountState& state) {
    change_name(state, state.inode(parent).path / name,
                [&](int directory) { return ::unlinkat(directory, name, Flags); });
    fuse_reply_err(raw, 0);
  });
}

void move_name(fuse_req_t raw, fuse_ino_t parent, const char* name, fuse_ino_t new_parent,
               const char* new_name, unsigned flags) {
  MountState::serve(raw, [&](MountState& state) {
    if ((flags & ~RENAME_NOREPLACE) != 0) refuse(EINVAL);
    const AbsolutePath to = state.inode(new_parent).path / new_name;
    begin_change(state, to);
    change_name(state, state.inode(parent).path / name, [&](int directory) {
      return ::renameat2(directory, name, open_parent_of(to).release(), new_name, flags);
    });
    state.table.move(state.inode(parent), name, state.inode(new_parent), new_name);
    fuse_reply_err(raw, 0);
  });
}

void create_file(fuse_req_t raw, fuse_ino_t parent, const char* name, mode_t mode, fuse_file_info* handle) {
  MountState::serve(raw, [&](MountState& state) {
    const int flags = (handle->flags & (O_APPEND | O_TRUNC | O_EXCL)) | O_CREAT;
    Fd file = open_in_session(state, state.inode(parent).path / name, flags, mode);
    MountState::Inode& made = made_inode(state, parent, name, S_IFREG | mode);
    const fuse_entry_param entry = {.ino = made.id, .attr = MountState::attributes(made)};
    handle->direct_io = true;
    handle->fh = state.add_handle({.writable = std::move(file)});
    if (fuse_reply_create(raw, &entry, handle) == 0) {
      ++made.lookups;
    } else {
      state.handles.erase(handle->fh);
    }
  });
}

void write_bytes(fuse_req_t raw, fuse_ino_t id, const char* bytes, size_t size, off_t offset,
                 fuse_file_info* handle) {
  MountState::serve(raw, [&](MountState& state) {
    const int file = state.handles.at(handle->fh).writable.get();
    state.written.insert(state.inode(id).path);
    state.writer->run(file, [&] {
      for (size_t done = 0; done < size;) done += write_at(file, {bytes + done, size - done}, offset + done);
      return Fd();
    });
    fuse_reply_write(raw, size);
  });
}

void sync_file(fuse_req_t raw, fuse_ino_t /*id*/, int /*data_only*/, fuse_file_info* handle) {
  MountState::serve(raw, [&](MountState& state) {
    const int file = state.handles.at(handle->fh).writable.get();
    if (file >= 0) call_in_session(state, file, [&] { return ::fsync(file); });
    fuse_reply_err(raw, 0);
  });
}

// Inside the sandbox.
int apply_attributes(int file, const struct stat& given, int fields) {
  const auto time = [&](int field, int now, const timespec& value) {
    return (fields & now) != 0     ? timespec{0, UTIME_NOW}
           : (fields & field) != 0 ? value
                                   : timespec{0, UTIME_OMIT};
  };
  const std::array<timespec, 2> times = {time(FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW, given.st_atim),
                                         time(FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW, given.st_mtim)};
  if ((fields & FUSE_SET_ATTR_SIZE) != 0 && ::ftruncate(file, given.st_size) < 0) return -1;
  if ((fields & FUSE_SET_ATTR_MODE) != 0 && ::fchmod(file, given.st_mode & ALLPERMS) < 0) return -1;
  return ::futimens(file, times.data());
}

void change_attributes(fuse_req_t raw, fuse_ino_t id, struct stat* given, int fields,
                       fuse_file_info* handle) {
  MountState::serve(raw, [&](MountState& state) {
    const MountState::Inode& inode = state.inode(id);
    const int file = handle != nullptr ? state.handles.at(handle->fh).writable.get() : -1;
    if (file < 0) begin_change(state, inode.path);
    state.written.insert(inode.path);
    if (((fields & FUSE_SET_ATTR_UID) != 0 && given->st_uid != ::geteuid()) ||
        ((fields & FUSE_SET_ATTR_GID) != 0 && given->st_gid != ::getegid())) {
      refuse(EPERM);
    }
    const int flags = ((fields & FUSE_SET_ATTR_SIZE) != 0 ? O_WRONLY : O_RDONLY) | O_NONBLOCK;
    // A symlink has only times, which no commit applies.
    if (!inode.stat.is_symlink()) {
      call_in_session(state, file, [&] {
        return apply_attributes(file >= 0 ? file : open_without_symlinks(inode.path, flags).release(), *given,
                                fields);
      });
    }
    state.settle();
    const struct stat shown = MountState::attributes(state.inode(id));
    fuse_reply_attr(raw, &shown, 0);
  });
}

}  // namespace

Fd open_in_session(MountState& state, const AbsolutePath& path, int flags, mode_t mode) {
  begin_change(state, path);
  return state.writer->run(-1,
                           [&] { return open_without_symlinks(path, flags | O_WRONLY | O_NONBLOCK, mode); });
}

// Hard links and special files cannot be made.
void add_mount_writes(fuse_lowlevel_ops& operations) {
  operations.mknod = [](fuse_req_t raw, fuse_ino_t parent, const char* name, mode_t mode, dev_t) {
    if (!S_ISREG(mode)) return static_cast<void>(fuse_reply_err(raw, EPERM));
    make_name(raw, parent, name, mode, [&](int directory) { return ::mknodat(directory, name, mode, 0); });
  };
  operations.mkdir = [](fuse_req_t raw, fuse_ino_t parent, const char* name, mode_t mode) {
    make_name(raw, parent, name, S_IFDIR | mode,
              [&](int directory) { return ::mkdirat(directory, name, mode); });
  };
  operations.symlink = [](fuse_req_t raw, const char* target, fuse_ino_t parent, const char* name) {
    make_name(raw, parent, name, S_IFLNK | 0777,
              [&](int directory) { return ::symlinkat(target, directory, name); });
  };
  operations.link = [](fuse_req_t raw, fuse_ino_t, fuse_ino_t, const char*) { fuse_reply_err(raw, EPERM); };
  operations.unlink = remove_from_directory<0>;
  operations.rmdir = remove_from_directory<AT_REMOVEDIR>;
  operations.rename = move_name;
  operations.create = create_file;
  operations.write = write_bytes;
  operations.fsync = sync_file;
  operations.setattr = change_attributes;
}

}  // namespace escrow::fs
