#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fs/changes/change_set.h"
#include "fs/changes/file_diff.h"
#include "fs/changes/judge.h"
#include "fs/changes/merge.h"
#include "fs/changes/sides.h"
#include "fs/git/staged_commits.h"

namespace escrow::fs {

// A change set, kept together with what it was made from, for a review to ask about. It costs by what the
// command touched, not by the size of the workspace. Each `Change` must be one of its own.
class Inspection {
 public:
  // `session` names refs/escrow/SESSION/.
  Inspection(Snapshot snapshot, const Progress& progress, std::string_view session);

  const Snapshot& snapshot() const { return snapshot_; }
  const ChangeSet& set() const { return set_; }
  const Differences& differences() const { return found_.differences; }
  const StagedCommits& commits() const { return commits_; }

  // Null if no change has this path.
  const Change* find(const AbsolutePath& path) const;

  // For a commit, which uses it up. Afterwards only `snapshot`, `set` and `find` may be asked for.
  Survey take_survey() { return std::move(found_); }

  // What the host has now, and what accepting the change would put in its place. Masked files are masked.
  std::pair<Side, Side> sides(const Change& change) const;
  Side after(const Change& change) const;
  Side unmerged(const Change& change) const {
    return side_after(snapshot_, at(change));
  }  // the command's own

  // Both sides' text with conflict markers, if it is text.
  std::optional<std::string> with_markers(const Change& change) const;

  // Where both sides' edits of a conflict clash, if it is text.
  std::optional<ThreeWay> three_way(const Change& change) const;

  // Differs whenever either side has changed.
  std::string fingerprint(const Change& change) const;

  // The same, but without the host's inode number and times, which an undo cannot bring back.
  std::string stable_fingerprint(const Change& change) const;

  // Whether the new version is a host's file with its bytes as they were, as after a rename or a chmod.
  bool keeps_bytes(const Change& change) const { return at(change).is_reference(); }

  // Whether its sides can be read from any thread.
  bool is_self_contained(const Change& change) const;

  // Whether a commit puts real values back into it; and `text` as that commit would write it.
  bool gets_unmasked(const Change& change) const;
  std::string unmasked(const Change& change, std::string_view text) const;

  // Whether the host's file shows with a placeholder in it.
  bool holds_credentials(const AbsolutePath& path) const;

  // Hidden and masked files of the host's that would get another path: from, to.
  std::vector<std::pair<AbsolutePath, AbsolutePath>> uncovered() const;

  // Where a symlink would lead after a commit, through every link on the way.
  AbsolutePath destination(const Change& link) const;

 private:
  const Difference& at(const Change& change) const { return found_.differences.at(change.path); }
  std::optional<std::string> link_at(const AbsolutePath& path) const;

  const Snapshot snapshot_;
  Survey found_;
  ChangeSet set_;
  StagedCommits commits_;
};

}  // namespace escrow::fs
