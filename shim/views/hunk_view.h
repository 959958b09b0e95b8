#pragma once

#include <span>
#include <string>
#include <vector>

#include "review/comparison.h"
#include "review/visible.h"
#include "shim/terminal/output.h"

// Changed lines as a terminal shows them: escaped, coloured, and with the changed words marked.
namespace escrow::views {

std::string painted_line(const terminal::Output& out, char sign, std::span<const review::Piece> pieces);

// How much to show.
struct Viewport {
  size_t rows = SIZE_MAX;
  size_t columns = 80;
};

// The notes, then `hunks` with their line numbers. Says how much did not fit.
void show_comparison(terminal::Output& out, const review::Comparison& comparison,
                     std::span<const fs::Hunk> hunks, Viewport viewport);

}  // namespace escrow::views
