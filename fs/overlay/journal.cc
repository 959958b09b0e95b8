#include "fs/overlay/journal.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/durable.h"
#include "base/error.h"
#include "base/file.h"
#include "base/storage.h"
#include "fs/overlay/codec.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/frames.h"

namespace escrow::fs {
namespace {

// The first byte of a frame's payload.
constexpr char kUpdate = 'U';
constexpr char kCheckpoint = 'M';
constexpr char kForget = 'F';
constexpr char kRestart = 'R';

// The state becomes what it was at an earlier position; 0 is the empty state.
struct Restart {
  uint64_t position = 0;

  static auto fields(auto& self) { return std::tie(self.position); }
};

// The checkpoint of this name is gone.
struct Forget {
  std::string name;

  static auto fields(auto& self) { return std::tie(self.name); }
};

std::string frame_of(char letter, const Record auto& record) {
  return framed(letter + encode(record));
}

bool is_about_checkpoint(const Frame& frame) {
  return frame.payload.starts_with(kCheckpoint) || frame.payload.starts_with(kForget);
}

// Frames that make `state` the present one, whatever comes before them.
std::string frames_for(const Update& state, const std::optional<Journal::SavedState>& checkpoint) {
  std::string frames =
      checkpoint ? frames_for(checkpoint->state, {}) + frame_of(kCheckpoint, checkpoint->record) : "";
  frames += frame_of(kRestart, Restart());
  const bool is_empty = state.versions.empty() && state.bases.empty() && state.entries.empty();
  return is_empty ? frames : frames + frame_of(kUpdate, state);
}

// The running session may rewrite the header meanwhile, for frames that came after the file's size was taken.
std::string read_whole(int file, const AbsolutePath& path) {
  while (true) {
    const std::string header = read_at(file, 0, kFileHeaderSize, path.str());
    std::string bytes = whole_contents(file);
    if (bytes.starts_with(header)) return bytes;
  }
}

template <Record T>
T record_of(const Frame& frame, const AbsolutePath& path) {
  try {
    return decode<T>(frame.payload.substr(1));
  } catch (const Error&) {
    fail_damaged(path, frame.position);
  }
}

void replay_frames(std::span<const Frame> frames, const AbsolutePath& path, const Journal::Apply& apply) {
  std::vector<const Frame*> updates;  // the latest first
  uint64_t before = UINT64_MAX;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (frame->position >= before || is_about_checkpoint(*frame)) continue;
    if (frame->payload.starts_with(kRestart)) {
      before = record_of<Restart>(*frame, path).position;
    } else if (frame->payload.starts_with(kUpdate)) {
      updates.push_back(&*frame);
    } else {
      fail_damaged(path, frame->position);
    }
  }
  for (auto frame = updates.rbegin(); frame != updates.rend(); ++frame) {
    try {
      apply(record_of<Update>(**frame, path));
    } catch (const Error&) {
      fail_damaged(path, (*frame)->position);
    }
  }
}

}  // namespace

void Journal::load(const Apply& apply) {
  checkpoints_.clear();
  updates_ = 0;
  end_ = checkpoints_end_ = kFileHeaderSize;
  file_.reset(storage::open(path_, writable_ ? O_RDWR | O_CREAT : O_RDONLY));
  if (!file_ && !writable_ && errno == ENOENT) return;
  if (!file_) fail_errno("cannot open {}", path_.str());

  const std::string bytes = read_whole(file(), path_);
  const Frames found = parse_frames(bytes, path_);
  ++generation_;
  format_ = found.end == 0 ? kFormatVersion : found.format;
  synced_ = std::max<uint64_t>(found.synced, kFileHeaderSize);
  at_checkpoint_ = false;
  for (const Frame& frame : found.frames) {
    ++updates_;
    if (!frame.payload.starts_with(kForget)) at_checkpoint_ = !frame.payload.starts_with(kUpdate);
    if (!is_about_checkpoint(frame)) continue;
    if (frame.payload.starts_with(kForget)) {
      erase_checkpoint(record_of<Forget>(frame, path_).name);
    } else {
      const auto checkpoint = record_of<CheckpointRecord>(frame, path_);
      erase_checkpoint(checkpoint.name);
      checkpoints_.push_back({checkpoint, frame.position});
    }
    checkpoints_end_ = frame.payload.end() - bytes.data();
    updates_ = 0;
  }
  replay_frames(found.frames, path_, apply);

  end_ = std::max<uint64_t>(found.end, kFileHeaderSize);
  if (!writable_) return;
  if (found.end < bytes.size()) check(storage::truncate(file(), found.end), "cannot mend {}", path_.str());
  if (found.end == 0) write_all(file(), sealed_file(""), path_.str());
}

bool Journal::is_blank() const {
  const Fd file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return errno == ENOENT;
  std::array<char, kFileHeaderSize> header{};
  // Spares a sound journal a second reading.
  if (::pread(file.get(), header.data(), header.size(), 0) == kFileHeaderSize && header.front() != 0)
    return false;
  return parse_frames(whole_contents(file.get()), path_).end == 0;
}

void Journal::replay(const PlacedCheckpoint& checkpoint, const Apply& apply) const {
  const std::string bytes = read_whole(file(), path_);
  std::vector<Frame> frames = parse_frames(bytes, path_).frames;
  std::erase_if(frames, [&](const Frame& frame) { return frame.position >= checkpoint.position; });
  replay_frames(frames, path_, apply);
}

void Journal::append(const Update& update) {
  append_frames(frame_of(kUpdate, update));
  ++updates_;
  at_checkpoint_ = false;
}

void Journal::append(const CheckpointRecord& checkpoint) {
  const uint64_t position = end_;
  append_frames(frame_of(kCheckpoint, checkpoint));
  erase_checkpoint(checkpoint.name);
  checkpoints_.push_back({checkpoint, position});
  checkpoints_end_ = end_;
  updates_ = 0;
  at_checkpoint_ = true;
}

void Journal::forget_checkpoint(std::string_view name) {
  append_frames(frame_of(kForget, Forget{std::string(name)}));
  erase_checkpoint(name);
  checkpoints_end_ = end_;
}

void Journal::erase_checkpoint(std::string_view name) {
  std::erase_if(checkpoints_, [&](const CheckpointRecord& checkpoint) { return checkpoint.name == name; });
}

void Journal::start_over(const std::optional<CheckpointRecord>& checkpoint, std::string_view kept) {
  std::string frames = (checkpoint ? frame_of(kCheckpoint, *checkpoint) : "") + frame_of(kRestart, Restart());
  for (const CheckpointRecord& other : checkpoints_) {
    if (other.name != kept) frames += frame_of(kForget, Forget{other.name});
  }
  append_frames(frames);
}

void Journal::return_to(const PlacedCheckpoint& checkpoint) {
  append_frames(frame_of(kRestart, Restart{checkpoint.position}));
}

void Journal::sync() {
  check(storage::sync_data(file()), "cannot sync {}", path_.str());
  note_synced(extent());
}

void Journal::note_synced(const Extent& extent) {
  // The header itself needs no sync: an older one only says less.
  if (extent.generation == generation_ && extent.end > synced_) write_header(extent.end);
}

void Journal::write_header(uint64_t synced) {
  check(storage::write(file(), file_header(synced), 0), "cannot write {}", path_.str());
  synced_ = synced;
  format_ = kFormatVersion;
}

bool Journal::is_outdated() const {
  if (writable_ || !file_) return false;
  const Stat now = stat_of(file());
  return now.size > end_ || now.links == 0;
}

bool Journal::outgrew(size_t records) const {
  return updates_ > 20'000 + 2 * records;
}

void Journal::compact(const Update& state, const std::optional<SavedState>& checkpoint) {
  updates_ = 0;  // also after a failure, so that a full disk is not tried again at every change
  const std::string marked =
      read_at(file(), kFileHeaderSize, checkpoints_end_ - kFileHeaderSize, path_.str());
  replace_with(sealed_file(marked + frames_for(state, checkpoint)));
}

void Journal::clear() {
  write_header(kFileHeaderSize);
  // Without this a power cut could keep the cut with the old header, which would be damage.
  check(storage::sync_data(file()), "cannot sync {}", path_.str());
  check(storage::truncate(file(), kFileHeaderSize), "cannot empty {}", path_.str());
  check(storage::sync_data(file()), "cannot sync {}", path_.str());
}

void Journal::replace_with(const std::string& bytes) {
  file_ = replace_file(path_, path_.parent() / "journal.compact", bytes);
  ++generation_;
  format_ = kFormatVersion;
  end_ = synced_ = bytes.size();
  at_checkpoint_ = false;
  // Without this a power cut could bring the old journal back, without what is synced to the new one.
  sync_directory(path_.parent());
}

std::string Journal::holding(const Update& state, const std::optional<SavedState>& checkpoint) {
  return sealed_file(frames_for(state, checkpoint));
}

void Journal::append_frames(const std::string& frames) {
  if (!writable_) fail("{} is open for reading only", path_.str());
  // Every record of an older format is one of the present format too.
  if (format_ < kFormatVersion) write_header(synced_);
  for (size_t done = 0; done < frames.size();) {
    const ssize_t count = storage::write(file(), std::string_view(frames).substr(done), end_ + done);
    if (count < 0) {
      const int code = errno;
      // If this fails too, the next append overwrites the part, or the next load drops it.
      storage::truncate(file(), end_);
      throw system_failure(code, "cannot write " + path_.str());
    }
    done += count;
  }
  end_ += frames.size();
}

}  // namespace escrow::fs
