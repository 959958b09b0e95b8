#pragma once

#include "audit/events.h"
#include "base/path.h"

namespace escrow::review {

// Whether a denied event is only a program looking for settings that it does without, as a shell does for
// ~/.bashrc.
bool is_harmless_probe(const audit::FileEvent& event, const AbsolutePath& home);

}  // namespace escrow::review
