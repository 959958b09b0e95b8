#include "fs/overlay/history.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "fs/overlay/codec.h"

namespace escrow::fs {
namespace {

// The first byte of a frame's payload.
constexpr char kUpdate = 'U';
constexpr char kState = 'S';
constexpr char kCheckpoint = 'K';
constexpr char kFormat1Checkpoint = 'M';
constexpr char kForget = 'F';
constexpr char kRestart = 'R';
constexpr char kFreeze = 'Z';
constexpr char kHold = 'H';
constexpr char kCommit = 'C';

// A record of one field.
template <typename T>
struct Single {
  T value{};

  static auto fields(auto& self) { return std::tie(self.value); }
};

std::string frame_of(char letter, const Record auto& record) {
  return framed(letter + encode(record));
}

char letter_of(const Frame& frame) {
  return frame.payload.empty() ? '\0' : frame.payload.front();
}

template <typename T>
T value_of(const Frame& frame) {
  return decode<Single<T>>(frame.payload.substr(1)).value;
}

CheckpointRecord checkpoint_of(const Frame& frame) {
  if (letter_of(frame) == kCheckpoint) return decode<CheckpointRecord>(frame.payload.substr(1));
  CheckpointRecord checkpoint;
  Decoder decoder(frame.payload.substr(1));
  decoder.get(checkpoint.name);
  decoder.get(checkpoint.time.seconds);
  decoder.get(checkpoint.frozen_below);
  decoder.finish();
  return checkpoint;
}

Update versions_in_commit(const Frame& frame) {
  auto commit = decode<CommitRecord>(frame.payload.substr(1));
  Update all;
  for (DisplacedEntry& each : commit.displaced) {
    if (each.old) all.versions.push_back(std::move(*each.old));
  }
  for (StoredDifference& each : commit.restaged) {
    if (each.after) all.versions.push_back(std::move(*each.after));
    all.bases.push_back({std::move(each.path), std::move(each.before)});
  }
  return all;
}

// Merges consecutive updates into one, in which the last record of each subject wins. What came and went
// among them leaves no trace.
class Squasher {
 public:
  void add(Update update) {
    for (Version& version : update.versions) versions_[version.id] = std::move(version);
    for (BaseRecord& record : update.bases) bases_[record.path] = std::move(record.base);
    for (EntryRecord& entry : update.entries) entries_[{entry.directory, std::move(entry.name)}] = entry.node;
  }

  Update take() {
    Update update;
    // Old entries are cleared first: with some of them left, a moved directory could seem to hold itself.
    for (const auto& [name, node] : entries_) {
      if (written_entries_.contains(name)) update.entries.push_back({name.first, name.second, std::nullopt});
    }
    for (const auto& [name, node] : entries_) {
      if (!node || is_removed(name.first) || is_removed(*node)) continue;
      update.entries.push_back({name.first, name.second, node});
      written_entries_.insert(name);
    }
    for (auto& [id, version] : versions_) {
      if (version.stat.links > 0) written_nodes_.insert(id);
      if (version.stat.links == 0) version.content = kNoContent;
      if (written_nodes_.contains(id)) update.versions.push_back(std::move(version));
    }
    for (auto& [path, base] : bases_) update.bases.push_back({path, std::move(base)});
    versions_.clear();
    bases_.clear();
    entries_.clear();
    return update;
  }

 private:
  using Name = std::pair<NodeId, std::string>;

  bool is_removed(NodeId id) const {
    const auto found = versions_.find(id);
    return found != versions_.end() && found->second.stat.links == 0;
  }

  std::map<NodeId, Version> versions_;
  std::map<AbsolutePath, std::optional<Base>> bases_;
  std::map<Name, std::optional<NodeId>> entries_;

  // By any earlier `take`, so that their removal has to be written too.
  std::unordered_set<NodeId> written_nodes_;
  std::set<Name> written_entries_;
};

}  // namespace

std::string update_frame(const Update& update) {
  return frame_of(kUpdate, update);
}

std::string state_frame(const Update& state) {
  return frame_of(kState, state);
}

std::string checkpoint_frame(const CheckpointRecord& checkpoint) {
  return frame_of(kCheckpoint, checkpoint);
}

std::string forget_frame(std::string_view checkpoint) {
  return frame_of(kForget, Single<std::string>{std::string(checkpoint)});
}

std::string restart_frame(uint64_t position) {
  return frame_of(kRestart, Single<uint64_t>{position});
}

std::string freeze_frame(ContentId below) {
  return frame_of(kFreeze, Single<ContentId>{below});
}

std::string hold_frame(const std::vector<ContentId>& contents) {
  return contents.empty() ? "" : frame_of(kHold, Single<std::vector<ContentId>>{contents});
}

std::string commit_frame(const CommitRecord& commit) {
  return frame_of(kCommit, commit);
}

void HistorySummary::add(const Frame& frame) {
  const auto forget = [&](const std::string& name) {
    if (names.erase(name) > 0) checkpoints.erase(checkpoints.begin() + (find(name) - checkpoints.data()));
  };
  switch (letter_of(frame)) {
    case kUpdate:
    case kState:
      ++updates;
      restored.reset();
      break;
    case kCheckpoint:
    case kFormat1Checkpoint: {
      CheckpointRecord checkpoint = checkpoint_of(frame);
      forget(checkpoint.name);
      names.insert(checkpoint.name);
      ++updates;
      frozen_below = std::max(frozen_below, checkpoint.frozen_below);
      checkpoints.push_back({std::move(checkpoint), frame.position});
      restored = frame.position;
      break;
    }
    case kForget:
      forget(value_of<std::string>(frame));
      break;
    case kRestart:
      restored = value_of<uint64_t>(frame);
      break;
    case kFreeze:
      frozen_below = std::max(frozen_below, value_of<ContentId>(frame));
      break;
    case kHold:
      std::ranges::copy(value_of<std::vector<ContentId>>(frame), std::back_inserter(held));
      break;
    case kCommit:
      break;
    default:
      throw Error("a record is of no known kind", EBADMSG);
  }
}

const PlacedCheckpoint* HistorySummary::find(std::string_view name) const {
  // The latest are the ones that get replaced.
  const auto found =
      std::ranges::find(checkpoints.rbegin(), checkpoints.rend(), name, &CheckpointRecord::name);
  return found == checkpoints.rend() ? nullptr : &*found;
}

History::History(std::string bytes, AbsolutePath path)
    : bytes_(std::move(bytes)), path_(std::move(path)), frames_(parse_frames(bytes_, path_)) {
  for (const Frame& frame : frames_.frames) {
    try {
      summary_.add(frame);
    } catch (const Error&) {
      fail_damaged(path_, frame.position);
    }
  }
}

// How many frames make up the state that the restart or the whole state at `index` builds on.
size_t History::restart_target(size_t index) const {
  const std::vector<Frame>& all = frames_.frames;
  if (letter_of(all[index]) == kState) return 0;
  const auto target = std::ranges::lower_bound(all, value_of<uint64_t>(all[index]), {}, &Frame::position);
  return std::min<size_t>(index, target - all.begin());
}

std::vector<const Frame*> History::updates_at(uint64_t position) const {
  const std::vector<Frame>& all = frames_.frames;
  std::vector<const Frame*> updates;
  for (size_t end = std::ranges::lower_bound(all, position, {}, &Frame::position) - all.begin(); end > 0;) {
    const char letter = letter_of(all[--end]);
    if (letter == kUpdate || letter == kState) updates.push_back(&all[end]);
    if (letter == kRestart || letter == kState) end = restart_target(end);
  }
  std::ranges::reverse(updates);
  return updates;
}

void History::replay(const Frame& frame, const Apply& apply) const {
  try {
    apply(decode<Update>(frame.payload.substr(1)));
  } catch (const Error&) {
    fail_damaged(path_, frame.position);
  }
}

void History::replay(uint64_t position, const Apply& apply) const {
  for (const Frame* frame : updates_at(position)) replay(*frame, apply);
}

std::vector<CommitRecord> History::commits_after(uint64_t position) const {
  std::vector<CommitRecord> commits;
  for (const Frame& frame : frames_.frames) {
    if (frame.position < position || letter_of(frame) != kCommit) continue;
    auto commit = decode<CommitRecord>(frame.payload.substr(1));
    if (commit.is_undo && !commits.empty()) {
      commits.pop_back();
    } else {
      commits.push_back(std::move(commit));
    }
  }
  return commits;
}

std::set<AbsolutePath> History::origins_of_renames() const {
  std::set<AbsolutePath> renamed;
  // Numbers are reused after a commit, but a rename stages its directory and its node in one update.
  std::unordered_map<NodeId, AbsolutePath> origins = {{kRootNode, AbsolutePath()}};
  const auto add = [&](const Update& update) {
    for (const Version& version : update.versions) {
      origins.erase(version.id);
      if (version.origin && version.content == kNoContent) origins[version.id] = *version.origin;
    }
    for (const auto& [directory, name, node] : update.entries) {
      const auto own = node ? origins.find(*node) : origins.end();
      if (own == origins.end()) continue;
      const auto above = origins.find(directory);
      if (above == origins.end() || above->second / name != own->second) renamed.insert(own->second);
    }
  };
  for (const Frame& frame : frames_.frames) {
    if (letter_of(frame) == kUpdate || letter_of(frame) == kState) replay(frame, add);
    if (letter_of(frame) != kCommit) continue;
    for (const Version& moved : versions_in_commit(frame).versions) {
      if (moved.origin) renamed.insert(*moved.origin);
    }
  }
  return renamed;
}

std::string History::without_present() const {
  const uint64_t last = summary_.checkpoints.empty() ? 0 : summary_.checkpoints.back().position;
  std::string frames = last > 0 ? bytes_.substr(kFileHeaderSize, last - kFileHeaderSize) : "";
  for (const Frame& frame : frames_.frames) {
    const char letter = letter_of(frame);
    if (frame.position >= last && letter != kUpdate && letter != kState && letter != kRestart)
      frames += framed(frame.payload);
  }
  return frames;
}

std::string History::compacted(const Keep& keep, bool with_present, const Apply& visit) const {
  const std::vector<Frame>& all = frames_.frames;
  std::set<uint64_t> checkpoints;
  for (const PlacedCheckpoint& checkpoint : summary_.checkpoints) {
    if (keep(checkpoint)) checkpoints.insert(checkpoint.position);
  }

  // Backwards, to find the frames that a wanted state is made of. A cut is a place whose state must stay
  // reachable: that of a checkpoint, or one that a needed restart goes back to.
  std::vector<bool> needed(all.size());
  std::map<size_t, uint64_t> cuts;  // from a frame's index to its new position
  bool is_needed = with_present;
  for (size_t i = all.size(); i-- > 0;) {
    needed[i] = is_needed;
    if (is_needed && (letter_of(all[i]) == kRestart || letter_of(all[i]) == kState)) {
      cuts[restart_target(i)];
      is_needed = false;
    }
    if (checkpoints.contains(all[i].position)) cuts[i];
    is_needed = is_needed || cuts.contains(i);
  }

  std::string frames = summary_.frozen_below != kNoContent ? freeze_frame(summary_.frozen_below) : "";
  Squasher squasher;
  std::unordered_set<ContentId> unused(summary_.held.begin(), summary_.held.end());
  std::vector<ContentId> held;
  const auto flush = [&] {
    const Update update = squasher.take();
    if (visit) visit(update);
    for_each_content(update, [&](ContentId id) {
      if (unused.erase(id) > 0) held.push_back(id);
    });
    if (!update.empty()) frames += update_frame(update);
  };
  for (size_t i = 0; i < all.size(); ++i) {
    if (const auto cut = cuts.find(i); cut != cuts.end()) {
      flush();
      cut->second = kFileHeaderSize + frames.size();
    }
    const char letter = letter_of(all[i]);
    const bool follows_checkpoint = !checkpoints.empty() && *checkpoints.begin() < all[i].position;
    if (checkpoints.contains(all[i].position) || (letter == kCommit && follows_checkpoint))
      frames += framed(all[i].payload);
    if (visit && letter == kCommit && follows_checkpoint) visit(versions_in_commit(all[i]));
    if (!needed[i]) continue;
    if (letter == kRestart || letter == kState) {
      const size_t target = restart_target(i);
      const bool is_empty = letter == kState || value_of<uint64_t>(all[i]) == 0;
      frames += restart_frame(is_empty ? 0 : cuts.at(target));
    }
    try {
      if (letter == kUpdate || letter == kState) squasher.add(decode<Update>(all[i].payload.substr(1)));
    } catch (const Error&) {
      fail_damaged(path_, all[i].position);
    }
  }
  flush();
  return frames + hold_frame(held);
}

}  // namespace escrow::fs
