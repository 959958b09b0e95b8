#pragma once

#include <initializer_list>
#include <vector>

#include "base/path.h"
#include "session/session.h"
#include "shim/cli/verb.h"
#include "shim/terminal/output.h"

// The flags that verbs share, and what they select: a workspace, a session, paths, a way to print.
namespace escrow::cli {

inline constexpr Flag kWorkspaceFlag = {"--workspace", "DIR", "The workspace, if you are not in it"};
inline constexpr Flag kJsonFlag = {"--json", "", "Print JSON"};
inline constexpr Flag kColourFlag = {"--color", "WHEN", "always, never or auto", kRepeats};
inline constexpr Flag kNoPagerFlag = {"--no-pager", "", "Print straight to the terminal"};

// -s and --workspace, then `others`.
std::vector<Flag> session_flags(std::initializer_list<Flag> others = {});

// --workspace, or else the nearest directory that has sessions, looking no higher than the git work tree.
AbsolutePath selected_workspace(const Arguments& arguments);

// -s, or else the latest.
session::Session named_or_latest(const Arguments& arguments);

// The same, and says so on standard error if `session_to_change` would choose another.
session::Session session_to_read(const Arguments& arguments);

// -s, or else the only one with something staged, or else the latest. Throws if several have. If it is not
// the one that `session_to_read` shows, says so, and on a terminal asks, unless --dry-run is given.
session::Session session_to_change(const Arguments& arguments);

// As `session_to_change`, but it never asks, and takes the latest if that is running or several qualify.
session::Session session_to_review(const Arguments& arguments);

// -s, or else the one that committed last. Says so if that is not the latest.
session::Session session_to_undo(const Arguments& arguments);

// As `session_to_read`, but throws if only an earlier session has the checkpoint, as after a `discard`.
session::Session session_to_rewind(const Arguments& arguments, std::string_view checkpoint);

// The operands, from the current directory if that is in the workspace, and otherwise from the workspace.
std::vector<AbsolutePath> selected_paths(const Arguments& arguments, const session::Session& session);

// For a verb that has `kColourFlag` and `kNoPagerFlag`.
terminal::Output::Options paged_output(const Arguments& arguments);

}  // namespace escrow::cli
