#pragma once

#include <optional>

#include "approvals/batch_result.h"
#include "approvals/outbox_sender.h"
#include "audit/log_writer.h"

namespace escrow::approvals {

// Sends a session's held requests as part of a commit. The caller holds the session's lock, unless the
// session `is_live`: then its supervisor sends them.
class OutboxBatch {
 public:
  OutboxBatch(const session::Session& session, bool is_live);

  const BatchResult& result() const { return result_; }

  // Reads every credential that `send` will need, or throws.
  void prepare();

  // Sends in order, up to the first failure. Nothing else may have the log open.
  void send();

 private:
  // Opens the log at its first event, since the commit has it open before that.
  class LazyLog : public audit::Sink {
   public:
    explicit LazyLog(AbsolutePath path) : path_(std::move(path)) {}
    void record(const audit::Event& event) override { record_now(event); }
    void record_now(const audit::Event& event) override;
    void close() { writer_.reset(); }

   private:
    AbsolutePath path_;
    std::optional<audit::LogWriter> writer_;
  };

  const session::Session session_;
  LazyLog log_;
  std::optional<OutboxSender> sender_;
  BatchResult result_;
};

}  // namespace escrow::approvals
