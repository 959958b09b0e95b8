#pragma once

#include <optional>
#include <string>

#include "base/path.h"

// Finds the workspace by looking at files. No git is run, and libgit2 is not started.
namespace escrow::session {

// The nearest directory at or above `start` that is the top of a git work tree.
std::optional<AbsolutePath> enclosing_work_tree(const AbsolutePath& start);

// The workspace of a run: `named` if given, else the enclosing work tree, else the current directory.
// Throws `UsageError` if that would be the root or the home directory without being named.
AbsolutePath choose_workspace(const std::optional<std::string>& named);

// What the `.git` file of a linked work tree, a submodule or a separate git directory names.
struct NamedGitDirectory {
  AbsolutePath own;     // has the work tree's HEAD and index
  AbsolutePath common;  // has the objects and the refs, and is or holds `own`
  bool mutual = false;  // it names the work tree in return. Without that, the file could name any directory
};

std::optional<NamedGitDirectory> named_git_directory(const AbsolutePath& work_tree);

// Relative to the workspace, and absolute outside it.
std::string name_in(const AbsolutePath& workspace, const AbsolutePath& path);

}  // namespace escrow::session
