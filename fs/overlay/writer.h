#pragma once

#include <string>
#include <unordered_set>

#include "fs/overlay/overlay.h"
#include "fs/overlay/snapshot.h"

namespace escrow::fs {

// How a commit, an undo or a discard replaces the staged state of an overlay that is open for writing and
// has no `Server`. Every function throws `Error`.
class OverlayWriter {
 public:
  // What becomes of the checkpoint `kDiscarded` when the state is replaced.
  enum class Discarded { keep, renew, forget };

  explicit OverlayWriter(Overlay& overlay);

  const AbsolutePath& directory() const { return directory_; }
  Snapshot snapshot() const { return overlay_.snapshot(); }

  // For new contents, which a later state will refer to.
  Store& store() const { return store_; }

  // Makes the overlay's directory survive a power cut.
  void sync_directory() const;

  // The bytes of a journal that has `state`, and no checkpoint but `kDiscarded`. A transaction renames them
  // to `journal_path`, and then calls `reload`.
  std::string next_journal(const Update& state) const;
  AbsolutePath journal_path() const { return directory_ / "journal"; }
  void reload();

  // Adds to the state, and syncs the journal even if `update` is empty.
  void amend(const Update& update);

  // Replaces the state, atomically and durably.
  void replace(const Update& next, Discarded discarded);

  // The same with the empty state, and drops the other checkpoints. It needs next to no free space, and with
  // `forget` none.
  void clear(Discarded discarded);

  // Removes the contents that neither the state nor a checkpoint refers to, but for those in `spared`.
  void remove_unused_contents(std::unordered_set<ContentId> spared);

 private:
  Overlay& overlay_;
  const AbsolutePath directory_;
  Store& store_;
};

}  // namespace escrow::fs
