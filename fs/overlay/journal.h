#pragma once

#include <cstdint>
#include <functional>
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

  struct PlacedMark : Mark {
    uint64_t position = 0;
  };

  Journal(AbsolutePath path, bool writable) : path_(std::move(path)), writable_(writable) {}

  // Opens the file, anew if need be, and passes on the updates that make up the present state.
  void load(const Apply& apply);

  // Whether the file is missing or has no header, so that `load` would begin a new one.
  bool is_blank() const;

  // Passes on the updates that make up the state at a mark.
  void replay(const PlacedMark& mark, const Apply& apply) const;

  void append(const Update& update);
  void append(const Mark& mark);

  // Makes the state at `mark` the present one. Call `load` next.
  void return_to(const PlacedMark& mark);

  const std::vector<PlacedMark>& marks() const { return marks_; }

  // Whether the present state is that of a mark.
  bool is_marked() const { return marked_; }

  // For a reader: whether another process has changed the state since `load`.
  bool is_outdated() const;

  // Whether what follows the last mark has grown far beyond a snapshot of `records` records.
  bool outgrew(size_t records) const;

  // Replaces all that follows the last mark by `state`, atomically and durably.
  void compact(const Update& state);

  // Forgets everything, marks too, atomically and durably. Call `load` next.
  void clear();

  // The bytes of a journal that holds `state` and no marks.
  static std::string holding(const Update& state);

  const AbsolutePath& path() const { return path_; }
  int file() const { return file_.get(); }

 private:
  void append_payload(const std::string& payload);
  void replace_with(const std::string& bytes);

  AbsolutePath path_;
  bool writable_;
  Fd file_;
  uint64_t end_ = 0;
  uint64_t marks_end_ = 0;  // of the last mark's frame, or of the header
  size_t updates_ = 0;      // since then
  std::vector<PlacedMark> marks_;
  bool marked_ = false;
};

}  // namespace escrow::fs
