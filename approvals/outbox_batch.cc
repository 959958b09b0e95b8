#include "approvals/outbox_batch.h"

#include "base/text.h"
#include "shim/views/pending.h"

namespace escrow::approvals {

void Dispatch::LateLog::record_now(const audit::Event& event) {
  (writer_ ? *writer_ : writer_.emplace(path_)).record_now(event);
}

Dispatch::Dispatch(const session::Session& session) : log_(session.log_path()), sender_(session, log_) {
  for (Pending& pending : Outbox(session).list())
    (pending.state == Pending::State::held ? result_.due : result_.skipped).push_back(std::move(pending));
}

void Dispatch::prepare() {
  for (const Pending& pending : result_.due) sender_.prepare(pending.id);
}

void Dispatch::send() {
  try {
    for (const Pending& pending : result_.due) result_.sent.push_back(sender_.send(pending.id));
  } catch (const Error& error) {
    result_.failure = error.what();
  }
  log_.close();
}

void report(terminal::Output& out, const Dispatched& result, bool dry_run) {
  for (const std::string& line : result.sent) out.line("  " + printable(line));
  if (!result.failure.empty()) out.line("  " + out.styled(terminal::Style::red, result.failure));
  for (size_t i = result.sent.size() + (result.failure.empty() ? 0 : 1); i < result.due.size(); ++i)
    out.line((dry_run ? "  would send: " : "  not tried: ") + views::headline(out, result.due[i]));
  for (const Pending& pending : result.skipped) {
    const std::string reason = pending.is_unreadable() ? printable(join(pending.reasons, "; "))
                               : pending.state == Pending::State::unknown
                                   ? "it may have arrived; approve or deny it"
                                   : "the server refused it; approve or deny it";
    out.line(fmt::format("  skipped: {}  {}", views::headline(out, pending), reason));
  }
}

}  // namespace escrow::approvals
