#include "fs/overlay/history.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "fs/overlay/codec.h"

namespace escrow::fs {
namespace {

// The first byte of a frame's payload.
constexpr char kUpdate = 'U';
constexpr char kState = 'S';
constexpr char kCheckpoint = 'M';
constexpr char kLiveCheckpoint = 'L';
constexpr char kForget = 'F';
constexpr char kRestart = 'R';
constexpr char kFreeze = 'Z';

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
  return frame_of(checkpoint.has_unsaved_kept ? kLiveCheckpoint : kCheckpoint, checkpoint);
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

void HistorySummary::add(const Frame& frame) {
  const auto forget = [&](const std::string& name) {
    std::erase_if(checkpoints, [&](const CheckpointRecord& each) { return each.name == name; });
  };
  switch (letter_of(frame)) {
    case kUpdate:
    case kState:
      ++updates;
      restored.reset();
      break;
    case kCheckpoint:
    case kLiveCheckpoint: {
      auto checkpoint = decode<CheckpointRecord>(frame.payload.substr(1));
      checkpoint.has_unsaved_kept = letter_of(frame) == kLiveCheckpoint;
      forget(checkpoint.name);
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
    default:
      throw Error("a record is of no known kind", EBADMSG);
  }
}

bool HistorySummary::is_at_checkpoint() const {
  return restored &&
         (*restored == 0 || std::ranges::count(checkpoints, *restored, &PlacedCheckpoint::position) > 0);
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

void History::replay(uint64_t position, const Apply& apply) const {
  const std::vector<Frame>& all = frames_.frames;
  std::vector<const Frame*> updates;  // the latest first
  for (size_t end = std::ranges::lower_bound(all, position, {}, &Frame::position) - all.begin(); end > 0;) {
    const char letter = letter_of(all[--end]);
    if (letter == kUpdate || letter == kState) updates.push_back(&all[end]);
    if (letter == kRestart || letter == kState) end = restart_target(end);
  }
  for (const Frame* frame : std::views::reverse(updates)) {
    try {
      apply(decode<Update>(frame->payload.substr(1)));
    } catch (const Error&) {
      fail_damaged(path_, frame->position);
    }
  }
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
  const auto flush = [&] {
    const Update update = squasher.take();
    if (visit) visit(update);
    if (!update.empty()) frames += update_frame(update);
  };
  for (size_t i = 0; i < all.size(); ++i) {
    if (const auto cut = cuts.find(i); cut != cuts.end()) {
      flush();
      cut->second = kFileHeaderSize + frames.size();
    }
    if (checkpoints.contains(all[i].position)) frames += framed(all[i].payload);
    if (!needed[i]) continue;
    const char letter = letter_of(all[i]);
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
  return frames;
}

}  // namespace escrow::fs
