#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace escrow::session {

// How an operation reaches whoever asked for it while it runs. Its outcome is its return value; this carries
// only what cannot wait for that. The base class ignores everything and never cancels.
class Observer {
 public:
  // The same type as `fs::Progress`. `total` is 0 while it is unknown.
  using Progress = std::function<void(std::string_view activity, uint64_t done, uint64_t total)>;
  using Task = std::function<void(const Progress&)>;

  virtual ~Observer() = default;

  // One line for a person. The text is not escaped.
  virtual void notice(std::string_view /*message*/) {}
  virtual void warning(std::string_view /*message*/) {}

  // Runs a task that may take long, on this thread, and receives its progress. The task sends no notice or
  // warning, since the progress may be on show.
  virtual void run(std::string_view /*activity*/, const Task& task) {
    task([](std::string_view, uint64_t, uint64_t) {});
  }

  // The same for a task that rolls itself back if `Progress` throws, which is how the observer cancels it.
  virtual void run_cancellable(std::string_view activity, const Task& task) { run(activity, task); }
};

}  // namespace escrow::session
