#include "shim/terminal/interruption.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace escrow::terminal {
namespace {

TEST(Interruption, TurnsASignalIntoAnErrorForAsLongAsItExists) {
  std::signal(SIGTERM, SIG_DFL);
  {
    const Interruption interruption;
    EXPECT_NO_THROW(Interruption::check());
    std::raise(SIGTERM);
    EXPECT_THROW(Interruption::check(), Error);
  }
  EXPECT_EQ(std::signal(SIGTERM, SIG_DFL), SIG_DFL);
}

TEST(Interruption, LeavesAnIgnoredSignalIgnored) {
  const sighandler_t earlier = std::signal(SIGHUP, SIG_IGN);
  {
    const Interruption interruption;
    std::raise(SIGHUP);
    EXPECT_NO_THROW(Interruption::check());
  }
  std::signal(SIGHUP, earlier);
}

}  // namespace
}  // namespace escrow::terminal
