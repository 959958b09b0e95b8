#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "fs/changes/inspection.h"

namespace escrow::fs {

// The workspace as `escrow mount` shows it: the host's files, masked and hidden by the session's rules, with
// the changes of one inspection on top, less those that are withheld. So a staged file can show only after it
// has been assessed. Paths are the workspace's own, and no symlink is ever followed. For one thread at a
// time.
class FilteredView {
 public:
  // `risky` are paths of changes. One that is part of a repository's data withholds its whole git directory.
  // A view `for_writing` merges no edits, since a write goes to the command's own file.
  FilteredView(std::unique_ptr<const Inspection> inspection, AbsolutePath workspace,
               const std::set<AbsolutePath>& risky, bool for_writing);

  const AbsolutePath& workspace() const { return workspace_; }

  // Only the inode number, mode, size and times are set.
  std::optional<Stat> find(const AbsolutePath& path) const;
  std::map<std::string, Stat> list(const AbsolutePath& directory) const;

  // A regular file's bytes. Throws if they cannot be read.
  Side open(const AbsolutePath& path) const;

  // A target in the workspace is made relative, so that it leads into the mount and not to the host's file.
  std::string target_of(const AbsolutePath& link) const;

  // Whether the session has a file at `path` that does not show, and that a write would destroy unseen.
  bool conceals(const AbsolutePath& path) const;

  // Whether the view was made from the host's entry at `path`, as for a merge.
  bool depends_on(const AbsolutePath& path) const { return inspection_->differences().contains(path); }

  bool is_in_git_directory(const AbsolutePath& path) const;

  // The directories that have a change somewhere beneath them.
  const auto& changed_directories() const { return changed_names_; }

 private:
  bool is_in_withheld_tree(const AbsolutePath& path) const;
  bool session_has_directory(const AbsolutePath& path) const;
  std::optional<Stat> find_on_host(const AbsolutePath& path) const;
  Stat describe(const Change& change) const;
  const Change* shown_at(const AbsolutePath& path) const;
  Side side_of(const Change& change) const;

  const std::unique_ptr<const Inspection> inspection_;
  const AbsolutePath workspace_;
  const bool for_writing_;
  std::map<AbsolutePath, const Change*> shown_;
  std::set<AbsolutePath> removed_;
  std::map<AbsolutePath, bool> withheld_;  // and whether the session has a file there
  std::set<AbsolutePath> withheld_trees_;
  std::map<AbsolutePath, std::set<std::string>> changed_names_;
};

}  // namespace escrow::fs
