#pragma once

#include <vector>

#include "base/json_writer.h"
#include "review/history/withheld.h"
#include "shim/terminal/output.h"

namespace escrow::views {

// After a run that failed: the few likeliest causes of each kind, or nothing.
void show_likely_causes(terminal::Output& out, const std::vector<review::Withheld>& withheld);

// On request: all of it.
void show_withheld(terminal::Output& out, const std::vector<review::Withheld>& withheld);
std::vector<JsonObject> withheld_as_json(const std::vector<review::Withheld>& withheld);

}  // namespace escrow::views
