#include "shim/cli/run_report.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "session/open_session.h"
#include "session/places.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "shim/views/json/results.h"
#include "shim/views/json/status.h"
#include "shim/views/summary.h"

namespace escrow::cli {
namespace {

ino_t entry_in(int directory, const AbsolutePath& path) {
  struct stat entry = {};
  const std::string name(path.name());
  return ::fstatat(directory, name.c_str(), &entry, AT_SYMLINK_NOFOLLOW) == 0 ? entry.st_ino : 0;
}

}  // namespace

// A new file is made only at the end, or the command would find it in the workspace.
RunReport::RunReport(const Arguments& arguments) : prints_(arguments.has("--json")) {
  const std::optional<std::string> name = arguments.value("--report");
  if (!name) return;
  if (name->empty() || name == "-") fail_usage("--report needs the name of a file; --json prints the report");
  path_ = session::current_directory().resolve(*name);
  directory_ = Fd(check(::open(path_.parent().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC),
                        "cannot write the report to {}", path_.str()));
  existing_entry_ = entry_in(directory_.get(), path_);
  if (existing_entry_ == 0) {
    check(::access(path_.parent().c_str(), W_OK), "cannot write the report to {}", path_.str());
  } else {
    existing_ = open_file(path_, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOCTTY);
  }
}

// Returns whether a budget refused a request in the latest run.
bool RunReport::take_status() {
  const session::Session& session = session_.value();
  session::OpenSession opened(session, fs::Overlay::Access::read_only, terminal::observer());
  const review::Review review(opened);
  const review::LogSummary log = review::summarize_log(session, opened.metadata());
  const review::Authors authors(session, opened.metadata());
  JsonObject json = views::status_json(review, log, {});
  json.objects("changes",
               views::changes_as_json(review.set().changes, opened.workspace(), review.risks(), &authors));
  status_ = std::move(json);
  return log.is_over_budget;
}

void RunReport::add(const supervisor::Outcome& outcome) {
  if (!is_wanted()) return;
  const bool is_over_budget = take_status();
  const bool by_signal = outcome.signal != 0 || outcome.ended_by == supervisor::EndedBy::stop;
  ended_by_ = outcome.ended_by == supervisor::EndedBy::time ? "time"
              : by_signal                                   ? "signal"
              : is_over_budget                              ? "budget"
                                                            : "command";
  if (outcome.signal != 0) ending_.number("signal", outcome.signal);
}

void RunReport::add(const review::CommitResult& result) {
  if (!is_wanted()) return;
  JsonObject json = views::result_json(result);
  json.objects("risky", views::changes_as_json(result.risky, result.workspace, result.risks));
  json.objects("changes", views::changes_as_json(result.files.applied, result.workspace, result.risks));
  ending_.object("commit", json);
}

void RunReport::add(const review::DiscardResult& result) {
  ending_.object("discard", views::result_json(result));
}

void RunReport::write(int exit_code) const {
  if (!is_wanted()) return;
  const JsonObject ending = JsonObject(ending_).number("exit", exit_code).text("ended_by", ended_by_);
  const std::string text = fmt::format("{{{}{}{}}}\n", ending.members(), status_ ? "," : "",
                                       status_ ? std::string_view(status_->members()) : "");
  if (directory_) write_file(text);
  if (!prints_) return;
  terminal::Output out({.stream = STDERR_FILENO});
  out.write(text);
  out.flush();
}

void RunReport::write_failure(int exit_code, std::string_view error) {
  ended_by_ = "escrow";
  ending_.text("error", error);
  try {
    if (is_wanted() && !status_ && session_ && session_->exists()) take_status();
  } catch (const Error& cause) {
    terminal::warn(fmt::format("the report lacks the session's status: {}", cause.what()));
  }
  write(exit_code);
}

// A commit may have put the command's own file or symlink at that name. It is replaced, and never followed.
void RunReport::write_file(std::string_view text) const {
  if (existing_ && entry_in(directory_.get(), path_) == existing_entry_)
    return write_all(existing_.get(), text, path_.str());
  const std::string name(path_.name());
  ::unlinkat(directory_.get(), name.c_str(), 0);
  const Fd file(check(::openat(directory_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                      "cannot write the report to {}", path_.str()));
  write_all(file.get(), text, path_.str());
}

}  // namespace escrow::cli
