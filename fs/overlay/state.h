#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "base/mutex.h"
#include "fs/overlay/base_ahead.h"
#include "fs/overlay/git_pins.h"
#include "fs/overlay/handover.h"
#include "fs/overlay/inode_numbers.h"
#include "fs/overlay/journal.h"
#include "fs/overlay/kept_times.h"
#include "fs/overlay/lower.h"
#include "fs/overlay/overlay.h"
#include "fs/overlay/quota.h"
#include "fs/overlay/reads.h"
#include "fs/overlay/resolver.h"
#include "fs/overlay/restored_files.h"
#include "fs/overlay/snapshot.h"
#include "fs/overlay/step_tracker.h"
#include "fs/overlay/store.h"
#include "fs/overlay/sweeper.h"
#include "fs/overlay/thinning.h"
#include "fs/overlay/tree.h"

namespace escrow::fs {

// The parts of an open overlay, private to fs/overlay. The rest of fs/ reads a `Snapshot`, serves `Inodes` or
// goes through an `OverlayWriter`. Whoever has a reference to it holds `mutex`.
struct OverlayState {
  OverlayState(const AbsolutePath& place, Lower beneath, bool for_writing, Mutex& guard,
               std::optional<Lender> server);

  // Builds a tree from the journal.
  Tree read_journal();

  // Journals an update and then applies it, so that a failure changes nothing. A reader only applies it.
  void record(const Update& update);

  // Frees the nodes and contents that nothing uses any more. Pointers to nodes do not outlive it.
  void collect();

  // Gives up a content that the tree no longer refers to.
  void release(ContentId id);

  // The present state, for use until the next change. It does not own its tree.
  Snapshot present() const;

  // Throws `UsageError` if there is none of that name.
  const PlacedCheckpoint& checkpoint(std::string_view name) const;

  Tree tree_at(const PlacedCheckpoint& checkpoint) const;

  // Makes a checkpoint of everything, and returns its name: a number, if `wanted` has none.
  std::string add_checkpoint(CheckpointRecord wanted);

  // Journals `checkpoints`, which are frames, and freezes the contents of `nodes` and `bases` for them.
  void hold(const std::vector<const Node*>& nodes, std::vector<ContentId> bases,
            const std::string& checkpoints);

  // Shortens the journal if it has outgrown the tree. `unlocked` runs the slow part.
  void compact_if_due(const std::function<void(const std::function<void()>&)>& unlocked);

  // Makes every name and mode survive a power cut, and from then on a cut or lost journal count as damage.
  void sync();

  // The part of `sync` that is done once: the directories above the journal. Needs no mutex.
  void sync_place() const;

  Mutex& mutex;
  const AbsolutePath directory;
  const bool writable;
  const std::optional<Lender> lender;    // if another process serves the overlay
  std::vector<AbsolutePath> companions;  // files without which it cannot be opened
  Lower lower;
  Store store;
  Sweeper sweeper{store};
  Quota quota{store, [this] { return reclaim_history(*this); }};
  Journal journal;
  Tree tree;
  Resolver resolver{tree, lower, store, [this](const Update& update) { record(update); },
                    std::bind_front(unstage_if_restored, std::ref(*this))};
  Reads reads;
  GitPins git_pins{*this};
  StepTracker steps{store};
  uint64_t superseded = 0;    // bytes of the frozen contents that have left the tree since the last thinning
  uint64_t reclaimed_at = 0;  // the journal's length at the last `reclaim_history`
  uint64_t digested = 0;      // bytes, as `Draft` counts them

  // Set when the tree has other node numbers than the journal, which must then be given the whole state
  // before the next update.
  bool renumbered = false;
  bool compaction_due = false;
  bool compacting = false;

  // Until `Inodes` hands nodes out, a snapshot shares the tree, and whatever changes that unshares it first.
  bool is_served = false;

  // What else refers to contents, besides the tree and the checkpoints.
  std::vector<std::weak_ptr<const Tree>> snapshots;
  std::set<ContentId> unfinished_copies;

  std::map<AbsolutePath, BaseAhead::Result> bases_ahead;

  // The rest is the kernel's side of a mount.
  std::optional<MountHooks> mount;
  InodeNumbers inode_numbers;
  KeptTimes kept_times;
  uint64_t adoptions = 0;

  // For changes to the view that the kernel did not ask for. The server passes them on.
  std::vector<Invalidation> invalidations;
  ConditionVariable copied;  // a copy ended, or the journal ceased to be provisional
};

// Holds an overlay's mutex, and gives its state meanwhile.
class LockedState {
 public:
  explicit LockedState(const Overlay& overlay) NO_THREAD_SAFETY_ANALYSIS : lock_(overlay.mutex_),
                                                                           state_(*overlay.state_) {}

  OverlayState& operator*() const { return state_; }
  OverlayState* operator->() const { return &state_; }

 private:
  const MutexLock lock_;
  OverlayState& state_;
};

}  // namespace escrow::fs
