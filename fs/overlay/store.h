#pragma once

#include <atomic>
#include <optional>
#include <unordered_set>
#include <vector>

#include "base/fd.h"
#include "base/path.h"
#include "fs/overlay/records.h"

namespace escrow::fs {

// File contents, as plain files of mode 0600 named by number. Safe for several threads.
class Store {
 public:
  struct Created {
    ContentId id = kNoContent;
    Fd file;  // for reading and writing
  };

  Store(AbsolutePath directory, bool writable);

  Created create();

  // A new content with at most `limit` bytes of `source`. Leaves nothing behind if it fails.
  Created copy_of(int source, uint64_t limit);

  // An empty `Fd` if it is gone, as it may be while another process runs the session.
  Fd open(ContentId id) const;
  Fd open_for_writing(ContentId id) const;
  std::optional<Stat> stat(ContentId id) const;
  AbsolutePath path_of(ContentId id) const;

  std::vector<ContentId> list() const;

  // Whether any content is more than an empty file.
  bool holds_bytes() const;

  // Numbers below `id` are taken.
  void reserve_below(ContentId id);
  ContentId next() const { return ContentId{next_.load()}; }

  // A number that no content has, for one that the caller makes.
  ContentId take_number();

  // What a checkpoint may refer to is frozen: it must be copied before a write, and `remove` spares it.
  void freeze_below(ContentId id) { frozen_below_ = id; }
  bool frozen(ContentId id) const { return id < frozen_below_; }

  void remove(ContentId id);

  // Even if it is frozen: for a content that no checkpoint can refer to.
  void remove_unused(ContentId id);
  void remove_all_but(const std::unordered_set<ContentId>& live, ContentId kept_below);

  // Makes the names of the contents survive a power cut.
  void sync_names() const;
  const AbsolutePath& path() const { return path_; }
  int directory() const { return directory_.get(); }

 private:
  Fd open_with(ContentId id, int flags) const;

  AbsolutePath path_;
  Fd directory_;
  std::atomic<uint64_t> next_ = 1;
  std::atomic<ContentId> frozen_below_ = kNoContent;
};

}  // namespace escrow::fs
