#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/path.h"
#include "fs/overlay/codec.h"
#include "fs/overlay/stat.h"
#include "fs/overlay/xattrs.h"

// What the journal holds. A change to any `fields` here is a new format: see docs/overlay.md.
namespace escrow::fs {

// An inode of the view. The kernel knows it by the same number.
enum class NodeId : uint64_t {};
inline constexpr NodeId kNoNode{0};
inline constexpr NodeId kRootNode{1};

// In place of a directory entry's node: the host's entry of that name is removed.
inline constexpr NodeId kWhiteout = kNoNode;

// A file in the store.
enum class ContentId : uint64_t {};
inline constexpr ContentId kNoContent{0};

template <typename T>
concept Id = std::same_as<T, NodeId> || std::same_as<T, ContentId>;

constexpr uint64_t number_of(Id auto id) {
  return static_cast<uint64_t>(id);
}

template <Id T>
constexpr T operator+(T id, uint64_t count) {
  return T{number_of(id) + count};
}

// Returns `counter`, and advances it.
template <Id T>
T take_next(T& counter) {
  return std::exchange(counter, counter + 1);
}

// The staged state of one inode. With `stat.links` at 0 it is gone.
struct Version {
  NodeId id = kNoNode;
  Stat stat;

  // The host entry that it began as. A file with no `content` has that entry's bytes, and a directory has
  // that entry's names beside its staged ones.
  std::optional<AbsolutePath> origin;
  ContentId content = kNoContent;
  std::string target;          // of a symlink
  int32_t subdirectories = 0;  // more than the origin has
  bool shared = false;         // the origin has other names on the host
  bool writing = false;        // open for writing: `stat` lags behind the content's size and time
  bool hidden = false;         // the rules hide its origin, and a renamed directory took it along
  XattrChanges xattrs;         // to the origin's

  bool refers_to_host() const { return stat.is_regular() && content == kNoContent; }

  // The fields in order. `hidden` is the lowest bit of a number, whose next says that `xattrs` follow.
  void put_into(Encoder& encoder) const;
  void get_from(Decoder& decoder);
};

// A host entry as it was when the command first changed, moved or removed it.
struct Base {
  Stat stat;
  ContentId content = kNoContent;  // its bytes, if they were worth keeping for a merge
  std::string target;   // of a symlink; of a pinned git directory, its work tree if the view has that
  uint64_t digest = 0;  // of bytes that were not kept, if it is known: see `digest_of`

  bool unread = false;    // the command had read an older version, and overwrote this one unseen
  bool reverted = false;  // the command's version was dropped, and staged files may have been built from it
  bool pinned = false;    // of a git directory: the session has its own HEAD, index and refs (git_pins.h)
  bool mixed = false;     // and the command has worked with them beside the files of another commit

  // The stat, the content, the target, the flags as the bits of one number, and the digest if a bit says so.
  void put_into(Encoder& encoder) const;
  void get_from(Decoder& decoder);
};

struct BaseRecord {
  AbsolutePath path;
  std::optional<Base> base;  // nothing: forget it

  static auto fields(auto& self) { return std::tie(self.path, self.base); }
};

struct EntryRecord {
  NodeId directory = kNoNode;
  std::string name;
  std::optional<NodeId> node;  // nothing: whatever the host has shows through

  static auto fields(auto& self) { return std::tie(self.directory, self.name, self.node); }
};

// One atomic change. Each record replaces what was known of its subject.
struct Update {
  std::vector<Version> versions;
  std::vector<BaseRecord> bases;
  std::vector<EntryRecord> entries;

  bool empty() const { return versions.empty() && bases.empty() && entries.empty(); }

  static auto fields(auto& self) { return std::tie(self.versions, self.bases, self.entries); }
};

// Calls `visit` for each content that an update refers to.
void for_each_content(const Update& update, const std::function<void(ContentId)>& visit);

// A checkpoint: the state at this record's place in the journal.
struct CheckpointRecord {
  std::string name;
  Time time;
  ContentId frozen_below = kNoContent;  // contents with lower numbers never change again

  bool has_unsaved_kept = false;  // it may hold kept files that a later save has overtaken
  bool automatic = false;         // it is a turn's or a step's, and may be thinned
  bool stage_only = false;        // going back to it leaves scratch files as they are
  bool undoes_rewind = false;     // a rewind left this state

  static auto fields(auto& self) {
    return std::tie(self.name, self.time, self.frozen_below, self.has_unsaved_kept, self.automatic,
                    self.stage_only, self.undoes_rewind);
  }
};

// A path that a commit wrote or removed.
struct CommittedPath {
  AbsolutePath path;
  std::optional<Time> changed;  // the time of change of the staged version; nothing if the path was removed
  uint64_t host_version = 0;    // `Stat::version` of the result, unless that holds edits of the person's
  bool in_part = false;         // only some of its hunks were taken
  bool listed = false;          // it is a change as `status` lists them

  static auto fields(auto& self) {
    return std::tie(self.path, self.changed, self.host_version, self.in_part, self.listed);
  }
};

// What a commit found at a path: nothing, or a file that has since moved to `origin` or is kept as `content`.
// A directory has itself as its origin, unless it is gone.
struct DisplacedEntry {
  AbsolutePath path;
  std::optional<Version> old;

  static auto fields(auto& self) { return std::tie(self.path, self.old); }
};

struct StoredDifference {
  AbsolutePath path;
  std::optional<Base> before;
  std::optional<Version> after;
  bool hidden = false;
  bool host_changed = false;

  static auto fields(auto& self) {
    return std::tie(self.path, self.before, self.after, self.hidden, self.host_changed);
  }
};

// What a rewind to an earlier checkpoint must know of a commit.
struct CommitRecord {
  std::vector<CommittedPath> paths;
  bool is_undo = false;  // it takes back the record before it

  Appended<std::vector<DisplacedEntry>> displaced;  // only where a checkpoint's renames may need them

  // What an undo has staged again, if there is a checkpoint from the time when the host had it.
  Appended<std::vector<StoredDifference>> restaged;

  static auto fields(auto& self) { return std::tie(self.paths, self.is_undo, self.displaced, self.restaged); }
};

}  // namespace escrow::fs
