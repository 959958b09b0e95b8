#include "session/open_session.h"

#include <chrono>
#include <thread>

#include "audit/log_writer.h"
#include "base/text.h"
#include "fs/commit/commit.h"
#include "fs/commit/renamed_files.h"
#include "session/conversations.h"
#include "session/loan.h"
#include "session/masking.h"
#include "session/recovery.h"

namespace escrow::session {

using Access = fs::Overlay::Access;

OpenSession::OpenSession(Session session, Access access, Observer& observer, Placeholders placeholders)
    : session_(std::move(session)),
      observer_(observer),
      placeholders_(placeholders),
      metadata_(session_.metadata()) {
  if (access == Access::read_write) {
    workspace_lock_ = lock_workspace(session_, observer_);
    recover_overlapping(session_, metadata_.files, observer_);
    lock_or_borrow();
    metadata_ = session_.metadata();  // a run may have ended meanwhile
  } else if (fs::needs_recovery(session_.overlay_directory())) {
    // If someone holds a lock, the commit is still in progress and needs no recovery.
    workspace_lock_ = try_lock_workspace(session_);
    if (workspace_lock_) lock_ = session_.try_lock(Session::Purpose::change);
  }
  if (loan_) {
    open_overlay(Access::read_write);
    overlay_->depend_on(session_.metadata_path());
    return;
  }
  if (lock_) {
    open_overlay(Access::read_write);
    recover(session_, *overlay_, observer_);
    overlay_->depend_on(session_.metadata_path());
    // A run that was killed, or failed to save its kept files, has left them in the overlay.
    for (const std::string& warning : save_conversations(session_, metadata_, *overlay_))
      observer_.warning(warning);
    if (access == Access::read_write) return;
    overlay_.reset();
    lock_.reset();
  }
  release_workspace();
  open_overlay(Access::read_only);
}

OpenSession::~OpenSession() = default;

void OpenSession::lock_or_borrow() {
  // A supervisor that is starting or ending has the lock, and does not listen.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (session_.running() && std::chrono::steady_clock::now() < deadline) {
    try {
      loan_ = std::make_unique<Loan>(session_, workspace_lock_);
      return;
    } catch (const Error& error) {
      if (error.code() != ENOENT && error.code() != ECONNREFUSED && error.code() != ECONNRESET) throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  lock_ = session_.lock(Session::Purpose::change);
}

Lock OpenSession::take_lock() && {
  return lock_ ? std::move(*lock_) : session_.lock(Session::Purpose::change);
}

void OpenSession::open_overlay(Access access) {
  overlay_.emplace(session_.overlay_directory(), metadata_.files, access, std::vector<GeneratedFile>(),
                   mask_for(session_, placeholders_ == Placeholders::listed),
                   loan_ ? std::optional(loan_->lender()) : std::nullopt);
}

bool OpenSession::copy_renamed_files() {
  const fs::CopiedRenames copied = fs::copy_renamed_files(*overlay_);
  if (copied.are_too_large) {
    observer_.warning(
        fmt::format("session {} has renamed over {} files or {}, which is too much to copy; it will lose "
                    "sight of them if "
                    "your workspace gets those renames from a fork or a branch",
                    session_.name(), with_commas(fs::kMostRenamedFiles), byte_size(fs::kMostRenamedBytes)));
  }
  return copied.state.has_value();
}

void OpenSession::record(const audit::Event& event) const {
  try {
    if (!loan_ || !loan_->record(event)) audit::LogWriter(session_.log_path()).record_now(event);
  } catch (const Error& error) {
    observer_.warning(fmt::format("this is not in the log: {}", error.what()));
  }
}

}  // namespace escrow::session
