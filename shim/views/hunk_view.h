#pragma once

#include <span>
#include <string>
#include <vector>

#include "shim/console/output.h"
#include "shim/review/comparison.h"
#include "shim/review/visible.h"

// Changed lines as a terminal shows them: escaped, coloured, and with the changed words marked.
namespace escrow::review {

std::string painted_line(const console::Output& out, char sign, std::span<const Piece> pieces);

// How much to show.
struct Room {
  size_t rows = SIZE_MAX;
  size_t columns = 80;
};

// The notes, then `hunks` with their line numbers. Says how much did not fit.
void show_comparison(console::Output& out, const Comparison& comparison, std::span<const fs::Hunk> hunks,
                     Room room);

}  // namespace escrow::review
