#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "approvals/sensitive_names.h"
#include "audit/sink.h"

namespace escrow::approvals {

// Stands between the filesystem and the log, and notes when a sensitive file is opened, under whatever name
// it has been given since. Safe from any thread.
class SensitiveReads : public audit::Sink {
 public:
  // What `files` masks is sensitive. The references must outlive it.
  SensitiveReads(const rules::FileRules& files, audit::Sink& log) : log_(log), names_(files) {}

  void record(const audit::Event& event) override;
  void record_now(const audit::Event& event) override;

  // Also takes the events of the session's earlier runs.
  void note(const audit::FileEvent& event);

  // "/usr/bin/cat read /home/me/shop/customers.csv"; nothing while no such file has been opened.
  std::optional<std::string> account() const;

 private:
  void observe(const audit::Event& event);

  audit::Sink& log_;
  mutable std::mutex mutex_;
  SensitiveNames names_;
  std::set<AbsolutePath> opened_;
  std::vector<std::string> named_;  // the first few of those, with their programs
};

}  // namespace escrow::approvals
