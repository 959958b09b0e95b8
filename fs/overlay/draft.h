#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "fs/overlay/state.h"

namespace escrow::fs {

// Digests tell a `touch` of the person's from an edit. A run reads this much for them, so that removing a
// large tree stays quick.
inline constexpr uint64_t kMostDigested = 64 << 20;

// Gathers one atomic change to the tree. Nothing happens until `record`, and a draft that is dropped takes
// its new contents with it.
//
// It keeps two invariants: the directories above a staged node are staged, and every host entry that a
// staged name covers has a base.
class Draft {
 public:
  explicit Draft(OverlayState& state) : state_(state) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const Time& now() const { return now_; }

  // The node's next version, to be changed in place.
  Version& stage(Node& node);

  // A new inode with one name to come.
  Version& add(mode_t mode);

  // Both update the directory's times. The node that had the name must be staged first.
  void set_name(Node& directory, std::string_view name, NodeId node);
  void clear_name(Node& directory, std::string_view name);

  // The next base of a host path, to be changed in place. Null if it has none.
  Base* base(const AbsolutePath& path);

  // A file is about to stand at `path`: keeps the bytes of the base there, if a merge could use them.
  void keep_base_bytes(const AbsolutePath& path);

  // Removes the content unless the draft is recorded.
  void adopt(ContentId content) { contents_.push_back(content); }

  // As a change of the command's, which may pin a git directory.
  void record();

  // As escrow's own.
  void record_quietly();

 private:
  const Base* find_base(const AbsolutePath& path) const;
  BaseAhead::Result* read_ahead(const AbsolutePath& path, const Stat& version) const;
  void stage_name(const Link& link, Node& node);
  void add_digest(const AbsolutePath& path, Base& base);
  Update take_update();
  void record(const Update& update);
  void put_entry(Node& directory, std::string_view name, std::optional<NodeId> node);

  OverlayState& state_;
  Time now_ = Time::now();
  std::map<NodeId, Version> versions_;
  std::map<AbsolutePath, Base> bases_;
  std::vector<EntryRecord> entries_;
  std::vector<ContentId> contents_;
};

}  // namespace escrow::fs
