#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "approvals/sensitive_names.h"
#include "audit/sink.h"
#include "base/mutex.h"

namespace escrow::approvals {

// Forwards the filesystem's events to the log, and records each sensitive file that is opened, even after it
// has been renamed or linked. Thread-safe.
class SensitiveReads : public audit::Sink {
 public:
  // What `files` masks is sensitive. The references must outlive it.
  SensitiveReads(const rules::FileRules& files, audit::Sink& log) : log_(log), names_(files) {}

  void record(const audit::Event& event) override;
  void record_now(const audit::Event& event) override;
  bool is_persons(pid_t process) const override { return log_.is_persons(process); }

  // Also takes the events of the session's earlier runs.
  void note(const audit::FileEvent& event);

  // "/usr/bin/cat read /home/me/shop/customers.csv"; nothing while no such file has been opened.
  std::optional<std::string> summary() const;

 private:
  void observe(const audit::Event& event);

  audit::Sink& log_;
  mutable Mutex mutex_;
  SensitiveNames names_ GUARDED_BY(mutex_);
  std::set<AbsolutePath> opened_ GUARDED_BY(mutex_);
  std::vector<std::string> named_ GUARDED_BY(mutex_);  // the first few of those, with their programs
};

}  // namespace escrow::approvals
