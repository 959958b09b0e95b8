#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/path.h"
#include "rules/settings.h"
#include "session/view/git_config_file.h"

// Finds the person's git configuration where git would, by reading files. No git is run.
namespace escrow::session {

// Includes are followed whatever their condition: git inside decides on those, for each repository.
struct GitSources {
  // The system's and the person's, from this process's environment.
  static GitSources of_user(const AbsolutePath& home);

  // Adds a file and all that it includes. One that is missing has no entries.
  void add(const AbsolutePath& file, const AbsolutePath& home);

  std::optional<AbsolutePath> system;
  std::optional<AbsolutePath> xdg;
  std::optional<AbsolutePath> global;
  std::vector<GitEntry> variables;  // from $GIT_CONFIG_COUNT and $GIT_CONFIG_PARAMETERS

  // The path of each include is absolute by now.
  std::map<AbsolutePath, GitConfigFile> files;
};

// The file that an entry of `GitSources` includes, if it is an include.
std::optional<AbsolutePath> included_by(const GitEntry& entry);

// Settings that show what git needs outside the workspace: the hooks, templates and lists that the person's
// configuration names, and the objects that the repository borrows.
std::vector<rules::Setting> paths_for_git(const AbsolutePath& home, const AbsolutePath& workspace);

// The repository's own directory for its configuration and objects, which may not exist.
AbsolutePath common_git_directory(const AbsolutePath& workspace);

}  // namespace escrow::session
