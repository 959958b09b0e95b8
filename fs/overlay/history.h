#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/path.h"
#include "fs/overlay/frames.h"
#include "fs/overlay/records.h"

// What the frames of a journal mean, apart from the file that holds them. docs/overlay.md has the format.
namespace escrow::fs {

std::string update_frame(const Update& update);
std::string state_frame(const Update& state);  // the state becomes this one, whatever it was
std::string checkpoint_frame(const CheckpointRecord& checkpoint);
std::string forget_frame(std::string_view checkpoint);
std::string restart_frame(uint64_t position);  // the state becomes what it was there; 0 is the empty one
std::string freeze_frame(ContentId below);
std::string hold_frame(const std::vector<ContentId>& contents);  // see `Store::hold`
std::string commit_frame(const CommitRecord& commit);

struct PlacedCheckpoint : CheckpointRecord {
  uint64_t position = 0;
};

// All that a journal says besides the staged state itself.
struct HistorySummary {
  // Takes in the next frame. Throws if it is malformed.
  void add(const Frame& frame);

  // Null if there is none of that name.
  const PlacedCheckpoint* find(std::string_view name) const;

  std::vector<PlacedCheckpoint> checkpoints;  // oldest first
  ContentId frozen_below = kNoContent;        // never falls, not even when a checkpoint goes
  std::vector<ContentId> held;
  std::unordered_set<std::string> names;  // of the checkpoints
  size_t updates = 0;
  std::optional<uint64_t> restored;  // the position whose state is still the present one
};

// The frames of a whole journal. Every function throws `Error` for damage, and names `path`.
class History {
 public:
  using Apply = std::function<void(const Update&)>;
  using Keep = std::function<bool(const CheckpointRecord&)>;

  static constexpr uint64_t kPresent = UINT64_MAX;

  History(std::string bytes, AbsolutePath path);
  History(const History&) = delete;
  History& operator=(const History&) = delete;

  const Frames& frames() const { return frames_; }
  const HistorySummary& summary() const { return summary_; }
  size_t size() const { return bytes_.size(); }

  // Passes on the updates that make up the state at a position.
  void replay(uint64_t position, const Apply& apply) const;

  // The same in two steps, for a caller that has applied some of those frames already.
  std::vector<const Frame*> updates_at(uint64_t position) const;
  void replay(const Frame& frame, const Apply& apply) const;

  // The commits after a position that were not undone, oldest first, and the undo of one before it.
  std::vector<CommitRecord> commits_after(uint64_t position) const;

  // The host's paths that any of its states shows under another name, and perhaps a few more.
  std::set<AbsolutePath> origins_of_renames() const;

  // The frames of a journal with the checkpoints that `keep` accepts, and perhaps the present state. Between
  // any two of those it has one update, with only what differs. `visit` is shown each such update, and the
  // records of commits as if they were updates.
  std::string compacted(const Keep& keep, bool with_present, const Apply& visit = {}) const;

  // The same with every checkpoint and without the present state. Far quicker, since it merges nothing.
  std::string without_present() const;

 private:
  size_t restart_target(size_t index) const;

  const std::string bytes_;
  const AbsolutePath path_;
  const Frames frames_;  // points into `bytes_`
  HistorySummary summary_;
};

}  // namespace escrow::fs
