#include "netproxy/proxy.h"

#include <gtest/gtest.h>

#include <future>

#include "netproxy/capture/layout.h"
#include "netproxy/gate/keeper.h"
#include "tests/support/recording_sink.h"

namespace escrow::netproxy {
namespace {

class NoGates : public Keeper {
  bool is_waived(const Ground&) override { return false; }
  std::optional<Ground> exposure(const rules::Origin&) override { return std::nullopt; }
  std::unique_ptr<Question> ask(Parcel, std::vector<Ground>) override { fail("nobody is there"); }
  std::string hold(Parcel, std::vector<Ground>) override { fail("nobody is there"); }
};

TEST(Proxy, EndsTheRunWhenItCannotServeAndSaysWhy) {
  const Credentials credentials({}, "a key of sixteen bytes or more");
  test::RecordingSink log;
  NoGates keeper;
  RequestIds ids;
  std::promise<void> killed;
  const std::future<void> ended = killed.get_future();
  FailureMonitor monitor([&] { killed.set_value(); });
  Proxy::Sandbox sandbox = {.capture = std::vector<Fd>(kConntrack + 1)};
  Proxy proxy({}, credentials, log, std::move(sandbox), keeper, Budget({}, log), ids, monitor);
  ASSERT_EQ(ended.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  proxy.stop();
  EXPECT_NE(monitor.failure().value_or("").find("Bad file descriptor"), std::string::npos);
}

}  // namespace
}  // namespace escrow::netproxy
