#pragma once

#include <functional>

#include <functional>
#include <string_view>

#include "fs/changes/patch.h"
#include "session/open_session.h"
#include "shim/terminal/output.h"

// Staged contents go to a pipe byte for byte, and to a terminal with control characters escaped.
namespace escrow::views {

void show_patch(terminal::Output& out, session::OpenSession& opened, fs::PatchOptions options);

// `read` passes the file, piece by piece, to its argument.
void show_file(terminal::Output& out, const std::function<void(const fs::Output&)>& read);

}  // namespace escrow::views
