#pragma once

#include <fuse_lowlevel.h>

#include <map>
#include <set>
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

  // With the answer to a read.
  void served(const Node& node, const fuse_file_info& handle, uint64_t offset, uint64_t size);

  // Until a direct write has landed, a new size would let readers see the zeros that fill a cached page.
  uint64_t size_to_show(const Node& node, uint64_t size) const;

 private:
  // A direct write that the store has, while the kernel may still have older pages.
  struct Landing {
    std::string_view bytes;
    uint64_t offset = 0;
    uint64_t old_size = 0;
    std::set<uint64_t> fresh_pages;  // read since, so that a mapping's changes to them are the later ones
  };

  size_t write_directly(Node& node, const fuse_file_info& handle, std::string_view bytes, uint64_t offset);
  size_t write_back(Node& node, std::string_view pages, uint64_t offset);
  void hand_over(const Node& node) const;
  void drop(Node& node, const Landing& landing);

  Files& files_;
  fuse_session*& session_;
  size_t direct_handles_ = 0;
  std::map<NodeId, Landing> landings_;  // the kernel lets one write at a time into a file
};

}  // namespace escrow::fs
