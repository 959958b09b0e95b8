#pragma once

#include <optional>
#include <string>
#include <vector>

#include "approvals/batch_result.h"
#include "approvals/outbox_sender.h"
#include "audit/log_writer.h"
#include "shim/terminal/output.h"

// The outbox's part in a commit. The caller holds the session's lock.
namespace escrow::approvals {

class Dispatch {
 public:
  explicit Dispatch(const session::Session& session);

  const Dispatched& result() const { return result_; }

  // Reads every credential that `send` will need, or throws.
  void prepare();

  // In order, up to the first failure. Nothing else may have the log open.
  void send();

 private:
  // Opened at its first event, since the commit writes to the log before that.
  class LateLog : public audit::Sink {
   public:
    explicit LateLog(AbsolutePath path) : path_(std::move(path)) {}
    void record(const audit::Event& event) override { record_now(event); }
    void record_now(const audit::Event& event) override;
    void close() { writer_.reset(); }

   private:
    AbsolutePath path_;
    std::optional<audit::LogWriter> writer_;
  };

  LateLog log_;
  OutboxSender sender_;
  Dispatched result_;
};

// What was sent, or with `dry_run` would be, and what is left.
void report(terminal::Output& out, const Dispatched& result, bool dry_run);

}  // namespace escrow::approvals
