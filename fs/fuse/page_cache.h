#pragma once

#include <fuse_lowlevel.h>

#include <string_view>

#include "fs/overlay/files.h"

namespace escrow::fs {

// Decides which bytes the kernel holds in its cache, and keeps them true. All calls need the overlay's mutex.
//
// A handle that only writes an empty file goes past the cache: the store has those bytes in memory already,
// and a second copy would double the cost of writing them.
class PageCache {
 public:
  PageCache(Files& files, fuse_session*& session) : files_(files), session_(session) {}

  // Before the answer to an open, which `Files` has counted.
  void opened(Node& node, fuse_file_info& handle, bool is_empty);
  void closed(const fuse_file_info& handle);

  size_t write(Node& node, const fuse_file_info& handle, std::string_view bytes, uint64_t offset);

 private:
  void hand_over(const Node& node) const;
  void drop(Node& node, uint64_t offset, uint64_t size);

  Files& files_;
  fuse_session*& session_;
  size_t direct_handles_ = 0;
};

}  // namespace escrow::fs
