#pragma once

#include <functional>
#include <string_view>

#include "fs/changes/patch.h"
#include "shim/console/output.h"
#include "shim/review/staged.h"

// Staged contents go to a pipe byte for byte, and to a terminal with control characters escaped.
namespace escrow::review {

void show_patch(console::Output& out, Staged& staged, fs::PatchOptions options);
void show_file(console::Output& out, const fs::Overlay& overlay, const AbsolutePath& path);

}  // namespace escrow::review
