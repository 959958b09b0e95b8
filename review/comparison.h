#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fs/changes/hunks.h"
#include "review/review.h"

namespace escrow::review {

// What accepting an item would do to the person's files as they are now. No text here is escaped.
struct Comparison {
  std::vector<std::string> notes;  // what the hunks do not show, and the files of a tree
  std::vector<fs::Hunk> hunks;
  bool crlf = false;       // every line of the hunks ends in CR LF
  bool divisible = false;  // each hunk can have an answer of its own
  bool editable = false;
  bool is_body = false;  // of a request, which needs no newline at its end
  std::string before;    // the whole text, if it is editable
};

// `edited` takes the place of the staged text. Costs little for a file of any size.
Comparison compare(const Review& review, const Item& item, const std::optional<std::string>& edited = {});

struct Image {
  std::string_view type;  // "image/png"
  std::string bytes;
};

// The old or the new version of a file, if that is a picture of a size that a browser can take.
std::optional<Image> image_of(const Review& review, const Item& item, bool is_new);

}  // namespace escrow::review
