#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fs/changes/hunks.h"

// Escapes untrusted text for any display, so that it has no control or invisible characters.
namespace escrow::review {

// As `printable`, and characters that cannot be seen appear as <U+200B>.
std::string visible(std::string_view text);

struct Piece {
  std::string text;
  bool changed = false;  // a word that the other side lacks
  bool escape = false;   // stands for a character that cannot be shown
};

// The pieces of each of a hunk's lines, without line feeds. Tabs stay. Where removed lines and the added
// lines after them resemble each other, the words that differ are marked. With `crlf`, the carriage returns
// at their ends go too.
std::vector<std::vector<Piece>> pieces_of(std::span<const fs::Hunk::Line> lines, bool crlf = false);

}  // namespace escrow::review
