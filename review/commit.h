#pragma once

#include <optional>
#include <string>
#include <vector>

#include "approvals/batch_result.h"
#include "fs/commit/commit.h"
#include "review/review.h"
#include "shim/terminal/output.h"

// What a person can decide about staged changes, the same from a verb, the prompt or a flag of `run`.
// Each needs a session that is open to write, and adds to its log.
namespace escrow::review {

struct Outcome : fs::CommitResult {
  bool stopped() const { return !conflicts.empty() || !risky.empty() || outbox.is_unaccepted; }

  std::vector<fs::Change> risky;  // not accepted. If there are any, nothing was changed
  approvals::Dispatched outbox;
};

// Applies what `review` shows. A risky change is accepted by `accept_risky`, by a pick, or by naming its very
// path. With neither paths nor picks, the held requests are part of it, and only `accept_risky` accepts them.
// Afterwards `review` can still list its items, but no longer compare them.
Outcome commit(Review& review, fs::CommitOptions options, bool accept_risky = false);
void report_commit(terminal::Output& out, const Review& review, const Outcome& result, bool dry_run = false);

struct Discarded : fs::DiscardResult {
  size_t requests = 0;
};

// Without paths, it empties the outbox too. Its requests come back with the checkpoint.
Discarded discard(session::OpenSession& staged, const std::vector<AbsolutePath>& paths = {},
                  fs::Keep keep = fs::Keep::dropped);
void report_discard(terminal::Output& out, const session::OpenSession& staged, const Discarded& count);

fs::UndoResult undo(session::OpenSession& staged);
void report_undo(terminal::Output& out, const session::OpenSession& staged, const fs::UndoResult& result);

// Opens the session itself, or asks the run that has it. Returns the name: a number, if `name` is empty.
std::string checkpoint(const session::Session& session, std::string_view name);

// Returns the checkpoint that it made of the state that it left, if that had none.
std::optional<std::string> rewind(session::OpenSession& staged, std::string_view name);

}  // namespace escrow::review
