#pragma once

#include <string>
#include <string_view>

#include "supervisor/acp/messages.h"

namespace escrow::acp {

inline constexpr size_t kLongestLine = 32 << 20;

// Cuts the agent's output into lines, and judges each when it is whole.
class OutputFilter {
 public:
  // Notes output that went to the editor unjudged, so that the line which it began is judged as a whole.
  void note_passed(std::string_view bytes);

  Filtered add(std::string_view bytes);

  // Judges a last line that has no line feed.
  Filtered finish();

 private:
  void append(std::string_view bytes);
  void end_line(Filtered& all);

  std::string line_;
  size_t passed_ = 0;  // how much of the line the editor has already
  bool is_too_long_ = false;
};

// Finds what looks like a message that `OutputFilter` refuses, in output that may not be ACP at all. It needs
// no whole line, and a match is complete before the message is.
class CallDetector {
 public:
  // Whether a match ends in `bytes`, which continue those given before.
  bool finds_call(std::string_view bytes);

 private:
  std::string recent_;  // in lower case, with escapes decoded, and without quotes and white space
  std::string escape_;  // one that is not yet complete
};

}  // namespace escrow::acp
