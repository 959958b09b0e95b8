#pragma once

#include <vector>

#include "base/generated_file.h"
#include "base/path.h"
#include "rules/file_rules.h"
#include "session/view/environment.h"

// The user's git configuration can hold tokens and name programs that are not there, so the command gets a
// selection of it.
namespace escrow::session {

// A ~/.gitconfig with the user's name, address and harmless habits and all that decides what git stores, as
// they apply in `workspace`, includes followed; and copies of the user's global ignore and attributes files.
// libgit2 starts only when one of them is wanted.
std::vector<GeneratedFile> git_settings_files(const rules::FileRules& view, const AbsolutePath& home,
                                              const AbsolutePath& workspace);

// Turns signing off, over a repository's own settings too: the keys are not inside.
Environment git_variables();

}  // namespace escrow::session
