#pragma once

#include <mutex>
#include <vector>

#include "audit/sink.h"

namespace escrow::test {

// Keeps events in memory.
class RecordingSink : public audit::Sink {
 public:
  void record(const audit::Event& event) override {
    const std::lock_guard lock(mutex_);
    events_.push_back(event);
  }
  void record_now(const audit::Event& event) override { record(event); }

  std::vector<audit::Event> events() const {
    const std::lock_guard lock(mutex_);
    return events_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<audit::Event> events_;
};

}  // namespace escrow::test
