#include "approvals/encoding.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace escrow::approvals {
namespace {

// A held request in format 1, which release 0.1.0 stores.
constexpr std::string_view kFormat1 =
    R"({"id":"5f3a9c01","kind":"hold","state":"held","reasons":["a rule"],"pid":7,"program":"/bin/curl",)"
    R"("host":"api.test","port":443,"method":"POST","scheme":"https","path":"/send","query":"to=a",)"
    R"("headers":["Accept: a: b"],"size":3,"version":1,"placeholders":["KEY=k="],)"
    R"("settings":["net.allow=api.test"]})"
    "\na\nb";

TEST(Encoding, AStoredRequestIsReadAndWrittenByteForByte) {
  Entry entry = decode(kFormat1, "it");
  EXPECT_EQ(entry.pending.title(), "POST https://api.test/send?to=a");
  EXPECT_EQ(entry.pending.request.body, "a\nb");
  entry.pending.state = Pending::State::held;  // the outbox takes it from the file's name
  EXPECT_EQ(encode(entry), kFormat1);
}

TEST(Encoding, DamageAndNewerFormatsAreRefused) {
  EXPECT_THROW(decode(kFormat1.substr(0, kFormat1.size() - 1), "it"), Error);
  EXPECT_THROW(decode(kFormat1.substr(0, 40), "it"), Error);
  EXPECT_THROW(decode(R"({"host":"api.test","version":2})", "it"), Error);
}

TEST(Encoding, AnApprovalCrossesTheControlSocketWhole) {
  for (const Resolution& approval : {Resolution{Resolution::Action::sent, "a", "POST \"\xff\n", 201},
                                     Resolution{Resolution::Action::approved, "b", "run ls"}}) {
    const Resolution received = decode_approval(encode_approval(approval), "it");
    EXPECT_EQ(received.action, approval.action);
    EXPECT_EQ(received.id, approval.id);
    EXPECT_EQ(received.title, approval.title);
    EXPECT_EQ(received.status, approval.status);
  }
}

}  // namespace
}  // namespace escrow::approvals
