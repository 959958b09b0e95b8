#include "shim/terminal/progress.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include "base/file.h"

namespace escrow::terminal {
namespace {

class Progress : public testing::Test {
 protected:
  Progress() : screen_(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) {
    ::unlockpt(screen_.get());
    terminal_ = open_file(AbsolutePath(::ptsname(screen_.get())), O_WRONLY | O_NOCTTY);
  }

  std::string read_up_to(std::string_view end) {
    std::string text;
    for (char byte = 0; !text.ends_with(end) && ::read(screen_.get(), &byte, 1) == 1;) text += byte;
    return text;
  }

  Fd screen_;
  Fd terminal_;
};

TEST_F(Progress, LongWorkShowsAndIsWiped) {
  const std::string text = "writing: 25% (500 of 2,000)";
  ProgressLine line("starting", terminal_.get());
  line.report("writing", 500, 2000);
  EXPECT_TRUE(read_up_to(")").ends_with('\r' + text));
  line.finish();
  write_all(terminal_.get(), "next", "the terminal");
  EXPECT_TRUE(read_up_to("next").ends_with('\r' + std::string(text.size(), ' ') + "\rnext"));
}

}  // namespace
}  // namespace escrow::terminal
