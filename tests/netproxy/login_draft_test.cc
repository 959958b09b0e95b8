// Refreshed tokens are not lost, and nothing else in the login file is.
#include "netproxy/login/login_draft.h"

#include <gtest/gtest.h>

#include "tests/support/faults.h"
#include "tests/support/temporary_directory.h"

namespace escrow::test {
namespace {

using netproxy::LoginDraft;

constexpr std::string_view kOld =
    R"({"in": {"access": "old-access", "refresh": "old-refresh"}, "other": "kept"})";

class Scene {
 public:
  Scene() { write(kOld); }

  void write(std::string_view text) const {
    write_all(open_file(login.file, O_WRONLY | O_CREAT | O_TRUNC).get(), text, "the login");
  }
  std::string text() const { return read_file(login.file, SIZE_MAX).value_or("absent"); }
  std::string latest() const { return netproxy::latest_tokens(login).value_or(netproxy::Tokens()).refresh; }
  size_t files() const { return list_directory(directory.path()).size(); }

  // `meanwhile` runs while the server is asked.
  void renew(const Work& meanwhile) const {
    LoginDraft draft(login);
    meanwhile();
    draft.save({.access = "new-access", .refresh = "new-refresh"});
  }

  const TemporaryDirectory directory{"/dev/shm"};
  const rules::Login login = {
      .name = "agent", .file = directory / "auth.json", .access = "/in/access", .refresh = "/in/refresh"};
};

// The number of the first call of that kind after the server has answered.
int step_after_answer(storage::Call::Kind kind) {
  const Scene scene;
  std::vector<storage::Call::Kind> calls;
  size_t before = 0;
  before_each_call([&](const storage::Call& call) { calls.push_back(call.kind); },
                   [&] { scene.renew([&] { before = calls.size(); }); });
  return std::find(calls.begin() + before, calls.end(), kind) - calls.begin() + 1;
}

TEST(LoginDraft, KeepsTheNewTokensFromTheMomentThatTheyAreWritten) {
  const int write = step_after_answer(storage::Call::Kind::write);
  const int sync = step_after_answer(storage::Call::Kind::sync);
  for (const Fault& fault : all_faults()) {
    SCOPED_TRACE(fault);
    const int last_unsafe = fault.kind == Fault::Kind::fail_once   ? write - 1
                            : fault.kind == Fault::Kind::power_cut ? sync
                                                                   : write;
    bool struck = true;
    for (int step = 1; struck && !HasFailure(); ++step) {
      SCOPED_TRACE(step);
      const Scene scene;
      struck = inject(fault, step, [&] { scene.renew([] {}); }).struck;
      if (!struck) {
        EXPECT_NE(scene.text().find("new-refresh"), std::string::npos);
      }
      // Each recovery gets further than the last.
      for (int again = 1; inject(fault, again, [&] { scene.latest(); }).struck;) ++again;
      const std::string token = scene.latest();
      EXPECT_TRUE(token == "new-refresh" || (step <= last_unsafe && token == "old-refresh")) << token;
      EXPECT_NE(scene.text().find("kept"), std::string::npos);
      EXPECT_EQ(scene.text().find('\0'), std::string::npos);
    }
  }
}

TEST(LoginDraft, LeavesAFileThatDoesNotParseAndFinishesWhenItDoes) {
  for (const std::string_view broken :
       {kOld.substr(0, 30), kOld.substr(0, 0), std::string_view("[]"), std::string_view(R"({"in": 1})")}) {
    const Scene scene;
    EXPECT_THROW(scene.renew([&] { scene.write(broken); }), Error);
    EXPECT_EQ(scene.latest(), "");
    EXPECT_EQ(scene.text(), broken);

    scene.write(R"({"in": {"access": "old-access", "refresh": "old-refresh"}, "other": "edited"})");
    EXPECT_EQ(scene.latest(), "new-refresh");
    EXPECT_NE(scene.text().find("edited"), std::string::npos);
    EXPECT_EQ(scene.files(), 1);
  }
}

TEST(LoginDraft, LeavesAFileThatCannotBeRead) {
  const Scene scene;
  const std::string large = std::string(kOld) + std::string(netproxy::kLargestLoginFile, ' ');
  EXPECT_THROW(scene.renew([&] { scene.write(large); }), Error);
  EXPECT_EQ(scene.text().size(), large.size());
  scene.write(kOld);
  EXPECT_EQ(scene.latest(), "new-refresh");
}

TEST(LoginDraft, SavesAllOfAFileThatHasGoneOrGainedAByteOrderMark) {
  const std::vector<std::function<void(const Scene&)>> changes = {
      [](const Scene& scene) { remove_tree(scene.login.file); },
      [](const Scene& scene) { remove_tree(scene.directory.path()); },
      [](const Scene& scene) { scene.write("\xef\xbb\xbf" + std::string(kOld)); }};
  for (const auto& change : changes) {
    const Scene scene;
    scene.renew([&] { change(scene); });
    EXPECT_EQ(scene.latest(), "new-refresh");
    EXPECT_NE(scene.text().find("kept"), std::string::npos);
    EXPECT_EQ(scene.files(), 1);
  }
}

TEST(LoginDraft, NeverReplacesANewerLogin) {
  constexpr std::string_view kNewer = R"({"in": {"access": "their-access", "refresh": "their-refresh"}})";
  const Scene during;
  during.renew([&] { during.write(kNewer); });
  EXPECT_EQ(during.text(), kNewer);
  EXPECT_EQ(during.files(), 1);

  const Scene after;
  EXPECT_THROW(after.renew([&] { after.write("{"); }), Error);
  after.write(kNewer);
  EXPECT_EQ(after.latest(), "their-refresh");
  after.renew([] {});
  EXPECT_EQ(after.files(), 1) << "the next refresh removes the old draft";
}

}  // namespace
}  // namespace escrow::test
