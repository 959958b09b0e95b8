#pragma once

#include <optional>

#include "fs/changes/difference.h"

// Tells which paths belong to a git directory, and what each is to its repository.
namespace escrow::fs {

// The outermost git directory that is `path` or holds it. One that is not named .git counts if the host's
// has HEAD, objects and refs, and then only for git's own names in it: it may hold work trees too.
std::optional<AbsolutePath> git_directory_of(const rules::FileRules& rules, const AbsolutePath& path,
                                             bool is_directory);
inline std::optional<AbsolutePath> git_directory_of(const Snapshot& snapshot, const AbsolutePath& path,
                                                    bool is_directory) {
  return git_directory_of(snapshot.lower().rules(), path, is_directory);
}

// What a file is to its repository.
enum class GitPart {
  object,  // those of Git LFS too
  packed_refs,
  ref,         // a work tree's HEAD too
  ref_table,   // refs in the reftable format, which is not read: they conflict as ordinary files do
  ref_log,     // of a ref under refs/
  work_state,  // the index, and what else belongs to the commit that is checked out
  setting,     // config, hooks and anything unknown: ordinary files
};

struct GitPlace {
  AbsolutePath repository;  // the git directory, or a submodule's inside it
  GitPart part = GitPart::setting;
};

// What git has begun and not ended while a git directory has this file: "a merge", say.
std::optional<std::string_view> git_operation_of(const AbsolutePath& path);

// Nothing for a path outside any git directory.
std::optional<GitPlace> git_place_of(const Snapshot& snapshot, const Differences& differences,
                                     const AbsolutePath& path);

}  // namespace escrow::fs
