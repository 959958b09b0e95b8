#pragma once

#include <map>
#include <optional>
#include <ranges>
#include <string>

#include "base/fd.h"
#include "fs/overlay/boxed.h"
#include "fs/overlay/snapshot.h"

// The staged tree, flattened to one three-way comparison for each path. Status, diff, commit, discard and
// undo all work on this, so they cannot disagree.
namespace escrow::fs {

enum class Verdict {
  same,      // the command changed nothing here
  moot,      // it did, and there is nothing to apply: the host has it already, or keeps its own
  apply,     // the host gets the staged version
  merge,     // the host gets both sides' edits
  conflict,  // the person must choose
};

struct Difference {
  Boxed<Base> before;            // what the command started from
  std::optional<Version> after;  // what the view has. Names of one inode share its `id`
  bool hidden = false;           // a renamed directory takes it along; it is never listed
  bool pinned = false;     // a pinned git directory, or a part of its state. It matters even if unchanged
  bool moved_out = false;  // it was renamed to a place that a later rule covers

  // Where the host has the bytes of `before`, if that is a checkpoint's version and has no content.
  Boxed<AbsolutePath> before_origin;

  // The rest is set by `judge`.
  Boxed<Stat> host;  // what is there now
  bool host_changed = false;
  Verdict verdict = Verdict::same;
  std::string conflict;
  bool unforceable = false;         // not even the staged version can be chosen
  bool inseparable = false;         // it cannot be dropped alone: its repository would be left unsound
  bool xattr_clash = false;         // both sides changed one extended attribute
  bool damaged = false;             // the store has lost its staged bytes, or some of them
  bool in_use = false;              // a process of the person's is writing the host's file
  bool dropped = false;             // it is moot because the person chose so
  ContentId own_copy = kNoContent;  // the content of a renamed file that `after` has lost for being unchanged
  Boxed<std::string> bytes;         // to write in place of those of `after`
  bool synthetic = false;           // the commit needs it, and the command did not make it

  // The other end of a rename.
  Boxed<AbsolutePath> from;
  Boxed<AbsolutePath> to;

  bool live() const { return verdict != Verdict::same && verdict != Verdict::moot; }
  bool is_reverted() const { return before && before->reverted; }
  bool was_directory() const { return before && before->stat.is_directory(); }
  bool is_directory() const { return after && after->stat.is_directory(); }
  bool host_is_directory() const { return host && host->is_directory(); }

  // Whether `after` is a host inode, under this name or another, with its bytes as they were.
  bool is_reference() const {
    return after && after->origin && after->content == kNoContent && !is_directory();
  }

  void settle(Verdict settled) {
    verdict = settled;
    conflict.clear();
  }
  void drop() {
    dropped = dropped || live();
    if (dropped) settle(Verdict::moot);
  }
  void contest(std::string reason) {
    verdict = Verdict::conflict;
    conflict = std::move(reason);
  }
};

// A directory sorts before all that is beneath it.
using Differences = std::map<AbsolutePath, Difference>;

// Every path of the stage class where the view may differ from the host.
Differences scan(const Snapshot& snapshot);

// Throws if one of them is `moved_out`. Taken without its new name, it would be a deletion.
void require_whole_renames(const Differences& differences);

// The files that the command wrote and that no commit applies.
std::vector<AbsolutePath> find_scratch_files(const Snapshot& snapshot);

// The paths that it changed among the staged ones, and that a later rule has hidden or made read-only.
std::vector<AbsolutePath> find_covered_files(const Snapshot& snapshot);

// The bytes of a regular file on either side. An empty `Fd` if there are none, or they are lost.
Fd open_before(const Snapshot& snapshot, const AbsolutePath& path, const Difference& difference);
Fd open_after(const Snapshot& snapshot, const Difference& difference);

// An empty `Fd` if the user cannot read a regular file there.
Fd open_host(const AbsolutePath& path);

// The same as the command would see it: masked, or an empty `Fd` if it should be and cannot.
Fd open_shown(const Snapshot& snapshot, const AbsolutePath& path);

}  // namespace escrow::fs
