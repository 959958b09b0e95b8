// The outbox and the removal of a session, with each fault at each step.
#include <gtest/gtest.h>

#include <set>

#include "approvals/outbox.h"
#include "session/masking.h"
#include "tests/support/faults.h"
#include "tests/support/temporary_directory.h"

namespace escrow::test {
namespace {

using session::Session;

approvals::Entry request(const std::string& id, const std::string& body = "body") {
  approvals::Pending pending = {.id = id, .state = approvals::Pending::State::held, .size = body.size()};
  pending.request.origin = {*rules::Host::parse("api.test"), 443, true};
  pending.request.method = "POST";
  pending.request.body = body;
  return {pending};
}

// A store of its own, where session `s` can be made.
class Scene {
 public:
  Scene() { ::setenv("XDG_STATE_HOME", state_.path().c_str(), 1); }
  Scene(const Scene&) = delete;
  ~Scene() { ::unsetenv("XDG_STATE_HOME"); }

  Session session() const { return {state_.path(), "s"}; }
  approvals::Outbox outbox() const { return approvals::Outbox(session()); }
  void start() const {
    session().begin_run(session().lock(Session::Purpose::run), {state_.path(), state_.path()});
  }

  // One request for each letter.
  void hold(std::string_view ids) const {
    for (const char id : ids) outbox().add(request({id}));
  }

  // The ids, each with what is unusual about its request.
  std::string held() const {
    std::string text;
    for (const approvals::Pending& listed : outbox().list()) {
      const approvals::Pending pending = outbox().show(listed.id);
      text += pending.id;
      if (pending.state != approvals::Pending::State::held) text += fmt::format("({})", pending.state_name());
      if (pending.request.body != "body") text += fmt::format("({})", pending.request.body);
    }
    return text;
  }

  // The held requests, and after a bar those that were set aside.
  std::string held_and_aside() const {
    const std::string before = held();
    outbox().bring_back();
    return before + '|' + held().substr(before.size());
  }

 private:
  TemporaryDirectory state_{"/dev/shm"};
};

using Action = std::function<void(const Scene&)>;
using Results = std::set<std::string>;

// What `observe` can find after `act` met a fault. Once `act` has returned, it must find `result`.
Results results_of(const Action& prepare, const Action& act,
                   const std::function<std::string(const Scene&)>& observe, const std::string& result) {
  Results results;
  for (const Fault& fault : all_faults()) {
    bool struck = true;
    for (int step = 1; struck; ++step) {
      const Scene scene;
      prepare(scene);
      const Outcome outcome = inject(fault, step, [&] { act(scene); });
      struck = outcome.struck;
      const std::string found = observe(scene);
      const bool returned = fault.ends_process() ? !struck : !outcome.failure;
      EXPECT_TRUE(!returned || found == result) << found << " after " << fault << " at " << step;
      results.insert(found);
    }
  }
  return results;
}

// Holds `ab`, and has set `xy` aside.
void fill(const Scene& scene) {
  scene.start();
  scene.hold("xy");
  scene.outbox().set_aside();
  scene.hold("ab");
}

void expect_atomic(const Action& act, const std::string& result) {
  EXPECT_EQ(results_of(fill, act, &Scene::held_and_aside, result), (Results{"ab|xy", result}));
}

TEST(OutboxFault, EachChangeIsAtomicAndDurable) {
  expect_atomic([](const Scene& scene) { scene.hold("c"); }, "abc|xy");
  expect_atomic([](const Scene& scene) { scene.outbox().replace(request("a", "edited")); }, "a(edited)b|xy");
  expect_atomic([](const Scene& scene) { scene.outbox().mark("a", approvals::Pending::State::unknown); },
                "a(unknown)b|xy");
  expect_atomic([](const Scene& scene) { scene.outbox().remove("a"); }, "b|xy");
  expect_atomic([](const Scene& scene) { scene.outbox().set_aside(); }, "|ab");
}

TEST(OutboxFault, TheFirstRequestMakesItsNewSessionDurable) {
  const auto act = [](const Scene& scene) {
    scene.start();
    scene.hold("a");
  };
  const auto observe = [](const Scene& scene) {
    const std::string held = scene.held();
    EXPECT_TRUE(held.empty() || !scene.session().metadata().workspace.is_root());
    return held;
  };
  EXPECT_EQ(results_of([](const Scene&) {}, act, observe, "a"), (Results{"", "a"}));
}

TEST(OutboxFault, ARequestThatFailedToBeHeldIsNotSentLater) {
  for (int step = 1;; ++step) {
    const Scene scene;
    scene.start();
    if (!inject({Fault::Kind::fail_once}, step, [&] { scene.hold("a"); }).failure) break;
    EXPECT_EQ(scene.held(), "") << step;
  }
}

TEST(OutboxFault, SettingNothingAsideReplacesWhatWas) {
  const auto prepare = [](const Scene& scene) {
    fill(scene);
    scene.outbox().set_aside();
  };
  const auto act = [](const Scene& scene) { scene.outbox().set_aside(); };
  EXPECT_EQ(results_of(prepare, act, &Scene::held_and_aside, "|"), (Results{"|ab", "|"}));
}

TEST(OutboxFault, BringingBackGoesOnInOrder) {
  const auto act = [](const Scene& scene) { scene.outbox().bring_back(); };
  EXPECT_EQ(results_of(fill, act, &Scene::held_and_aside, "abxy|"), (Results{"ab|xy", "abx|y", "abxy|"}));

  const auto empty = [](const Scene& scene) {
    fill(scene);
    scene.outbox().set_aside();
  };
  EXPECT_EQ(results_of(empty, act, &Scene::held_and_aside, "ab|"), (Results{"|ab", "a|b", "ab|"}));
}

TEST(OutboxFault, PurgingNeedsNoSpaceAndCanBeRepeated) {
  const auto purge = [](const Scene& scene) {
    const auto full = [](const storage::Call& call) {
      if (call.kind != storage::Call::Kind::remove && call.kind != storage::Call::Kind::sync)
        throw std::logic_error("it needs space");
    };
    before_each_call(full, [&] {
      scene.outbox().drop_set_aside();
      scene.outbox().drop_held();
    });
  };
  const auto observe = [&](const Scene& scene) {
    std::string left = scene.held_and_aside();
    purge(scene);
    EXPECT_EQ(scene.held_and_aside(), "|");
    return left;
  };
  for (const std::string& left : results_of(fill, purge, observe, "|"))
    EXPECT_EQ(left.find('('), std::string::npos) << left;
}

TEST(SessionFault, ARemovalIsWholeOrNotAtAllAndALaterOneDeletesWhatIsLeft) {
  const auto remove = [](const Scene& scene) {
    scene.session().remove(scene.session().lock(Session::Purpose::change));
  };
  const auto observe = [](const Scene& scene) {
    Session::finish_removals();
    const std::vector<std::string> names = list_directory(scene.session().directory().parent());
    EXPECT_EQ(names.size(), Session::all().size());
    return names.empty() ? "gone" : scene.held_and_aside();
  };
  EXPECT_EQ(results_of(fill, remove, observe, "gone"), (Results{"ab|xy", "gone"}));
}

TEST(SessionFault, APlaceholderIsRememberedAfterATornLine) {
  const Scene scene;
  scene.start();
  publish_file(scene.session().directory() / "placeholders-1", "first-placeholder\ntor");
  session::remember_placeholders(scene.session(), {"second-placeholder"});
  EXPECT_EQ(session::placeholders_of(scene.session()), (Results{"first-placeholder", "second-placeholder"}));
}

}  // namespace
}  // namespace escrow::test
