#include "shim/terminal/screen_modes.h"

#include <gtest/gtest.h>

namespace escrow::terminal {
namespace {

constexpr std::string_view kFullScreen =
    "\x1b[?1049h\x1b[?25l\x1b[?1000;1006h\x1b[>1u\x1b=\x1b[2;9r\x1b(0\x1b[1;31m";

std::string undo_of(std::string_view output) {
  ScreenModes modes;
  modes.observe(output);
  return modes.undo();
}

TEST(ScreenModes, AProgramThatTidiesUpLeavesNothingToUndo) {
  EXPECT_EQ(undo_of("plain \x1b[31mred\x1b[0m \x1b[?1049h\x1b[?1049l \x1b]0;title\a"), "");
}

TEST(ScreenModes, UndoingLeavesNothingToUndo) {
  const std::string undo = undo_of(kFullScreen);
  for (const char* part : {"\x1b[?1049l", "\x1b[?25h", "\x1b[?1000l", "\x1b[?1006l", "\x1b[<1u", "\x1b(B"}) {
    EXPECT_NE(undo.find(part), std::string::npos) << part + 1;
  }
  EXPECT_EQ(undo_of(std::string(kFullScreen) + undo), "");
}

TEST(ScreenModes, OutputMayBeCutAnywhere) {
  for (size_t cut = 0; cut < kFullScreen.size(); ++cut) {
    ScreenModes modes;
    modes.observe(kFullScreen.substr(0, cut));
    modes.observe(kFullScreen.substr(cut));
    EXPECT_EQ(modes.undo(), undo_of(kFullScreen)) << cut;
  }
}

TEST(ScreenModes, AnUnfinishedSequenceCannotSwallowTheSummary) {
  EXPECT_EQ(undo_of("\x1b]0;a title that never ends"), "\x1b\\");
  EXPECT_EQ(undo_of("\x1b[1;"), "\x18");
}

}  // namespace
}  // namespace escrow::terminal
