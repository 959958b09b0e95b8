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
constexpr char kMark = 'M';
constexpr char kRestart = 'R';

// The state becomes what it was at an earlier position; 0 is the empty state.
struct Restart {
  uint64_t position = 0;

  static auto fields(auto& self) { return std::tie(self.position); }
};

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
    if (frame->position >= before || frame->payload.starts_with(kMark)) continue;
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
  marks_.clear();
  updates_ = 0;
  end_ = marks_end_ = kFileHeaderSize;
  file_.reset(storage::open(path_, writable_ ? O_RDWR | O_CREAT : O_RDONLY));
  if (!file_ && !writable_ && errno == ENOENT) return;
  if (!file_) fail_errno("cannot open {}", path_.str());

  const std::string bytes = whole_contents(file());
  const Frames found = parse_frames(bytes, path_);
  for (const Frame& frame : found.frames) {
    ++updates_;
    if (!frame.payload.starts_with(kMark)) continue;
    marks_.push_back({record_of<Mark>(frame, path_), frame.position});
    marks_end_ = frame.payload.end() - bytes.data();
    updates_ = 0;
  }
  marked_ = !found.frames.empty() && !found.frames.back().payload.starts_with(kUpdate);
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

void Journal::replay(const PlacedMark& mark, const Apply& apply) const {
  const std::string bytes = whole_contents(file());
  std::vector<Frame> frames = parse_frames(bytes, path_).frames;
  std::erase_if(frames, [&](const Frame& frame) { return frame.position >= mark.position; });
  replay_frames(frames, path_, apply);
}

void Journal::append(const Update& update) {
  append_payload(kUpdate + encode(update));
  ++updates_;
}

void Journal::append(const Mark& mark) {
  const uint64_t position = end_;
  append_payload(kMark + encode(mark));
  marks_.push_back({mark, position});
  marks_end_ = end_;
  updates_ = 0;
}

void Journal::return_to(const PlacedMark& mark) {
  append_payload(kRestart + encode(Restart{mark.position}));
}

bool Journal::is_outdated() const {
  if (writable_ || !file_) return false;
  const Stat now = stat_of(file());
  return now.size > end_ || now.links == 0;
}

bool Journal::outgrew(size_t records) const {
  return updates_ > 20'000 + 2 * records;
}

void Journal::compact(const Update& state) {
  updates_ = 0;  // also after a failure, so that a full disk is not tried again at every change
  std::string frames = read_at(file(), kFileHeaderSize, marks_end_ - kFileHeaderSize, path_.str());
  frames += framed(kRestart + encode(Restart())) + framed(kUpdate + encode(state));
  replace_with(sealed_file(frames));
}

void Journal::clear() {
  replace_with(sealed_file(""));
}

void Journal::replace_with(const std::string& bytes) {
  file_ = replace_file(path_, path_.parent() / "journal.compact", bytes);
  end_ = bytes.size();
  marked_ = false;
  // Without this a power cut could bring the old journal back, without what is synced to the new one.
  sync_directory(path_.parent());
}

std::string Journal::holding(const Update& state) {
  return sealed_file(framed(kUpdate + encode(state)));
}

void Journal::append_payload(const std::string& payload) {
  if (!writable_) fail("{} is open for reading only", path_.str());
  const std::string frame = framed(payload);
  for (size_t done = 0; done < frame.size();) {
    const ssize_t count = storage::write(file(), std::string_view(frame).substr(done), end_ + done);
    if (count < 0) {
      const int code = errno;
      // If this fails too, the next append overwrites the part, or the next load drops it.
      storage::truncate(file(), end_);
      throw system_failure(code, "cannot write " + path_.str());
    }
    done += count;
  }
  end_ += frame.size();
  marked_ = !payload.starts_with(kUpdate);
}

}  // namespace escrow::fs
