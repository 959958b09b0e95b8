#include "fs/fuse/page_cache.h"

#include <fcntl.h>

#include <vector>

#include "fs/fuse/workers.h"

namespace escrow::fs {
namespace {

constexpr size_t kSmallFile = 128 << 10;
constexpr uint64_t kDirectHandle = 1;

// Each can keep one worker waiting in `drop` for a read, which another must be free to serve.
constexpr size_t kMostDirectHandles = kMostWorkers / 2;

}  // namespace

void PageCache::opened(Node& node, fuse_file_info& handle, bool is_empty) {
  const int access = handle.flags & O_ACCMODE;
  if (node.opens == 1 && is_empty && access == O_WRONLY && direct_handles_ < kMostDirectHandles) {
    handle.direct_io = true;
    handle.fh = kDirectHandle;
    ++direct_handles_;
    node.bytes_cached = false;
    return;
  }
  if (node.opens == 1 && !node.bytes_cached && access == O_RDONLY && handle.keep_cache) hand_over(node);
  node.bytes_cached = true;
}

void PageCache::closed(const fuse_file_info& handle) {
  if (handle.fh == kDirectHandle) --direct_handles_;
}

size_t PageCache::write(Node& node, const fuse_file_info& handle, std::string_view bytes, uint64_t offset) {
  if (handle.fh != kDirectHandle) return files_.write(node, bytes, offset);
  // What the kernel does for other handles is left to us here.
  files_.drop_privilege_bits(node);
  drop(node, offset, bytes.size());  // a mapping's changes to these pages must not land after this write
  const size_t written = files_.write(node, bytes, offset);
  drop(node, offset, bytes.size());
  if ((handle.flags & O_DSYNC) != 0) files_.sync(node);
  return written;
}

// Gives the kernel a small file's bytes along with its first open, which saves the request to read them.
// No read can hold one of its pages meanwhile, since nobody else has it open.
void PageCache::hand_over(const Node& node) const {
  const uint64_t size = node.stat().size;
  if (node.masked || size == 0 || size > kSmallFile || (node.staged && node.content() == 0)) return;
  thread_local std::vector<char> buffer(kSmallFile + 1);
  if (::pread(node.file->get(), buffer.data(), size + 1, 0) != static_cast<ssize_t>(size)) return;
  fuse_bufvec bytes = {.count = 1, .buf = {{.size = size, .mem = buffer.data()}}};
  fuse_lowlevel_notify_store(session_, node.id, 0, &bytes, FUSE_BUF_NO_SPLICE);
}

void PageCache::drop(Node& node, uint64_t offset, uint64_t size) {
  if (!node.bytes_cached) return;
  // Once the readers have gone, dropping everything spares the later writes.
  if (node.opens == 1) {
    node.bytes_cached = false;
    offset = size = 0;
  }
  files_.unlocked([&, id = node.id] {
    fuse_lowlevel_notify_inval_inode(session_, id, static_cast<off_t>(offset), static_cast<off_t>(size));
  });
}

}  // namespace escrow::fs
