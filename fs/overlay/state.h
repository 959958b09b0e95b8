#pragma once

#include <condition_variable>
#include <mutex>

#include "fs/overlay/git_pins.h"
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
struct OverlayState {
  OverlayState(const AbsolutePath& place, Lower beneath, bool for_writing);

  // Builds the tree from the journal, forgetting the one in memory.
  void load();

  // Journals an update and then applies it, so that a failure changes nothing. A reader only applies it.
  void record(const Update& update);

  // Frees the nodes and contents that nothing uses any more. Pointers to nodes do not outlive it.
  void collect();

  // Gives up a content that the tree no longer refers to.
  void release(ContentId id);

  // Whether the host's entry at `path`, whose attributes are `now`, is still `base`. Modes aside.
  bool host_has(const Base& base, const AbsolutePath& path, const Stat& now) const;

  // Throws `UsageError` if there is none of that name.
  const Journal::PlacedMark& mark(std::string_view name) const;

  // What a checkpoint holds. Nothing if there is none of that name.
  std::optional<Journal::Snapshot> snapshot(std::string_view name) const;
  Tree tree_at(const Journal::PlacedMark& mark) const;

  // Makes every name and mode survive a power cut, and from then on a cut or lost journal count as damage.
  void sync();

  // The part of that which is done once: the way to the journal. Needs no mutex.
  void sync_place() const;

  const AbsolutePath directory;
  const bool writable;
  std::vector<AbsolutePath> companions;  // files without which it cannot be opened
  Lower lower;
  Store store;
  Sweeper sweeper{store};
  Quota quota{store};
  Journal journal;
  Tree tree;
  Resolver resolver{tree, lower, store, [this](const Update& update) { record(update); }};
  Reads reads;
  GitPins git_pins{*this};
  uint64_t digested = 0;  // bytes, as `Draft` counts them

  // For changes to the view that the kernel did not ask for. The server passes them on.
  std::vector<Invalidation> invalidations;

  std::mutex mutex;
  std::condition_variable copied;  // a copy-up ended
};

// Calls `visit` for each content that an update refers to.
void for_each_content(const Update& update, const std::function<void(ContentId)>& visit);

}  // namespace escrow::fs
