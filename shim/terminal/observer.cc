#include "shim/terminal/observer.h"

#include "shim/terminal/interruption.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/progress.h"

namespace escrow::terminal {
namespace {

class TerminalObserver : public session::Observer {
 public:
  void notice(std::string_view message) override { say(message); }
  void warning(std::string_view message) override { warn(message); }

  void run(std::string_view activity, const Task& task) override {
    ProgressLine line(activity);
    task(line.reporter());
  }

  void run_cancellable(std::string_view activity, const Task& task) override {
    const Interruption interruption;
    ProgressLine line(activity);
    task([&](std::string_view step, uint64_t done, uint64_t total) {
      line.report(step, done, total);
      Interruption::check();
    });
  }
};

}  // namespace

session::Observer& observer() {
  static TerminalObserver instance;
  return instance;
}

}  // namespace escrow::terminal
