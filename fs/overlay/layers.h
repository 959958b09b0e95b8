#pragma once

#include <condition_variable>
#include <mutex>

#include "fs/overlay/journal.h"
#include "fs/overlay/lower.h"
#include "fs/overlay/quota.h"
#include "fs/overlay/reads.h"
#include "fs/overlay/resolver.h"
#include "fs/overlay/store.h"
#include "fs/overlay/sweeper.h"
#include "fs/overlay/tree.h"

namespace escrow::fs {

// The parts of an open overlay. While a server runs, `mutex` guards all but the store.
struct Layers {
  Layers(const AbsolutePath& place, Lower beneath, bool for_writing);

  // Builds the tree from the journal, forgetting the one in memory.
  void load();

  // Journals an update and then applies it, so that a failure changes nothing.
  void record(const Update& update);

  // Frees the nodes and contents that nothing uses any more. Pointers to nodes do not outlive it.
  void collect();

  // Throws `UsageError` if there is none of that name.
  const Journal::PlacedMark& mark(std::string_view name) const;

  const AbsolutePath directory;
  const bool writable;
  Lower lower;
  Store store;
  Sweeper sweeper{store};
  Quota quota{store};
  Journal journal;
  Tree tree;
  Resolver resolver{tree, lower, store};
  Reads reads;

  std::mutex mutex;
  std::condition_variable copied;  // a copy-up ended
};

// Calls `visit` for each content that an update refers to.
void for_each_content(const Update& update, const std::function<void(ContentId)>& visit);

}  // namespace escrow::fs
