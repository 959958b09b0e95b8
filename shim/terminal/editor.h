#pragma once

#include "base/path.h"

namespace escrow::terminal {

// Runs $VISUAL, $EDITOR or vi on `file`, and waits. Throws unless it succeeds.
void run_editor(const AbsolutePath& file);

}  // namespace escrow::terminal
