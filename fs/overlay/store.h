#pragma once

#include <algorithm>
#include <atomic>
#include <optional>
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

  // Reserves numbers for another process to make contents with, and returns the first.
  ContentId lend_numbers();

  // Gives a content that nothing refers to yet a new number, which is not frozen.
  ContentId renumber(ContentId id);

  // A frozen content may be shared: with a checkpoint, a snapshot, the undo record or another session. It is
  // copied before a write, `remove` spares it, and it never thaws.
  void freeze_below(ContentId id) { frozen_below_ = std::max(frozen_below(), id); }
  ContentId frozen_below() const { return frozen_below_; }
  bool frozen(ContentId id) const { return id < frozen_below(); }

  void remove(ContentId id);

  // Even if it is frozen: for a content that nothing refers to.
  void remove_unused(ContentId id);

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
