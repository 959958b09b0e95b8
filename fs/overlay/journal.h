#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/path.h"
#include "fs/overlay/records.h"

namespace escrow::fs {

// The append-only record of an overlay. Whatever is appended survives the death of the process at once,
// and a power cut after `sync`. A failed append leaves no trace. Not safe for several threads.
class Journal {
 public:
  using Apply = std::function<void(const Update&)>;

  struct PlacedCheckpoint : CheckpointRecord {
    uint64_t position = 0;
  };

  // A checkpoint with all that it holds.
  struct SavedState {
    CheckpointRecord record;
    Update state;
  };

  // How far the file had got when a sync began.
  struct Extent {
    uint64_t generation = 0;
    uint64_t end = 0;
  };

  Journal(AbsolutePath path, bool writable) : path_(std::move(path)), writable_(writable) {}

  // Opens the file, anew if need be, and passes on the updates that make up the present state.
  void load(const Apply& apply);

  // Whether the file is missing or has no header, so that `load` would begin a new one.
  bool is_blank() const;

  // Passes on the updates that make up the state at a checkpoint.
  void replay(const PlacedCheckpoint& checkpoint, const Apply& apply) const;

  void append(const Update& update);

  // It takes the place of an earlier checkpoint of its name.
  void append(const CheckpointRecord& checkpoint);
  void forget_checkpoint(std::string_view name);

  // Marks the present state if there is a `checkpoint`, makes the state the empty one, and forgets all
  // checkpoints but the one named `kept`, in one write. Call `load` next.
  void start_over(const std::optional<CheckpointRecord>& checkpoint, std::string_view kept);

  // Makes all that is appended survive a power cut. From then on, a file that lacks any of it is damaged.
  void sync();
  bool is_synced() const { return synced_ >= end_; }

  // The same for a caller that syncs `file` itself, while others append.
  Extent extent() const { return {generation_, end_}; }
  void note_synced(const Extent& extent);

  // Makes the state at `checkpoint` the present one. Call `load` next.
  void return_to(const PlacedCheckpoint& checkpoint);

  const std::vector<PlacedCheckpoint>& checkpoints() const { return checkpoints_; }

  // Whether the present state is that of a checkpoint.
  bool is_at_checkpoint() const { return at_checkpoint_; }

  // For a reader: whether another process has changed the state since `load`.
  bool is_outdated() const;

  // Whether what follows the last checkpoint has grown far beyond a snapshot of `records` records.
  bool outgrew(size_t records) const;

  // Replaces all that follows the last checkpoint by `state`, atomically and durably. With a `checkpoint` to
  // add before it, call `load` next.
  void compact(const Update& state, const std::optional<SavedState>& checkpoint = std::nullopt);

  // The bytes of a journal that holds `state`, and no checkpoint but `checkpoint`.
  static std::string holding(const Update& state, const std::optional<SavedState>& checkpoint);

  // Becomes such bytes, atomically and durably. Call `load` next.
  void replace_with(const std::string& bytes);

  // Forgets everything, checkpoints too, durably and with no need of free space. Call `load` next.
  void clear();

  const AbsolutePath& path() const { return path_; }
  int file() const { return file_.get(); }

 private:
  void append_frames(const std::string& frames);
  void write_header(uint64_t synced);
  void erase_checkpoint(std::string_view name);

  AbsolutePath path_;
  bool writable_;
  Fd file_;
  uint64_t generation_ = 0;  // of the file, which a compaction replaces
  uint32_t format_ = 0;
  uint64_t synced_ = 0;
  uint64_t end_ = 0;
  uint64_t checkpoints_end_ = 0;  // of the last frame about a checkpoint, or of the header
  size_t updates_ = 0;            // since then
  std::vector<PlacedCheckpoint> checkpoints_;
  bool at_checkpoint_ = false;
};

}  // namespace escrow::fs
