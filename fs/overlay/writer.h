#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include "fs/overlay/overlay.h"
#include "fs/overlay/snapshot.h"

namespace escrow::fs {

// How a commit, an undo, a discard or a rewind replaces the staged state of an overlay that is open for
// writing. If another process serves the overlay, that one is paused from the first change until the writer
// is destroyed. Every function throws `Error`.
class OverlayWriter {
 public:
  // What becomes of the checkpoint `kDiscarded` when the state is replaced, and of the other checkpoints.
  enum class Discarded { keep, renew, forget };
  enum class Others { keep, forget_automatic, forget };

  explicit OverlayWriter(Overlay& overlay, Rewrite rewrite = Rewrite::replace);
  OverlayWriter(const OverlayWriter&) = delete;
  OverlayWriter& operator=(const OverlayWriter&) = delete;
  ~OverlayWriter();

  const AbsolutePath& directory() const { return directory_; }
  Snapshot snapshot() const { return overlay_.snapshot(); }

  // Pauses the server now, if there is one, and catches up with what the command has done.
  void pause();

  // Lets the server go on before the writer is destroyed. The writer's own state is outdated from then on.
  void resume();

  // Tells a server that has gone on that its provisional journal has been renamed.
  void confirm_journal();

  bool is_borrowed() const { return overlay_.is_borrowed(); }

  // For new contents, which a later state will refer to.
  Store& store() const { return store_; }

  // Makes the overlay's directory survive a power cut.
  void sync_directory() const;

  // The bytes of a journal that has the state `next`. A transaction renames them to `journal_path`, and then
  // calls `reload`. The checkpoint that takes back the last rewind stays in any case.
  std::string next_journal(const Update& next, Others others);

  // Tells `next_journal` what the transaction does to the host.
  void note_commit(CommitRecord commit) { commit_ = std::move(commit); }

  AbsolutePath journal_path() const { return directory_ / "journal"; }
  void reload();

  // Adds to the state, and syncs the journal even if `update` is empty.
  void amend(const Update& update);

  // Replaces the state, atomically and durably.
  void replace(const Update& next, Discarded discarded, Others others);

  // The same with the empty state, and forgets the other checkpoints. It needs next to no free space, and
  // with `forget` none.
  void clear(Discarded discarded);

  // Marks the present state as the one that a rewind leaves. `is_new` unless the person had named it already.
  struct Saved {
    std::string name;
    bool is_new = false;
  };
  Saved save_before_rewind(bool stage_only);

  // Throws `UsageError` if there is none of that name.
  CheckpointRecord checkpoint(std::string_view name) const;
  std::vector<CommitRecord> commits_since(std::string_view checkpoint) const;

  // Where the checkpoints that outlast a commit may show the host's files under other names.
  std::set<AbsolutePath> origins_of_renames(Others others) const;

  bool has_checkpoint_since(Time time) const;

  // Freezes every content durably, so that another session can share it.
  void share_contents();

  // Makes a checkpoint's state the present one, scratch files included.
  void return_to(std::string_view checkpoint);

  // Thins the automatic checkpoints, and removes the contents that no name, open file, checkpoint or snapshot
  // refers to, but for those in `spared`. Safe under a `Server` of this process. Under another's it does
  // nothing, since only that one can tell.
  void remove_unused_contents(std::unordered_set<ContentId> spared);

 private:
  Overlay& overlay_;
  const Rewrite rewrite_;
  const AbsolutePath directory_;
  Store& store_;
  const Lender* paused_ = nullptr;
  CommitRecord commit_;
};

}  // namespace escrow::fs
