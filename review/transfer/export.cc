#include <fcntl.h>
#include <unistd.h>

#include "approvals/outbox.h"
#include "audit/log_block.h"
#include "audit/log_head.h"
#include "base/at_exit.h"
#include "base/digest.h"
#include "base/durable.h"
#include "base/error.h"
#include "base/file.h"
#include "base/storage.h"
#include "base/text.h"
#include "fs/changes/difference.h"
#include "fs/overlay/stat.h"
#include "fs/transfer/export_staged.h"
#include "review/transfer/archive.h"
#include "review/transfer/members.h"
#include "review/transfer/transfer.h"
#include "session/open_session.h"
#include "session/workspace.h"

namespace escrow::review {
namespace {

class SessionExport {
 public:
  SessionExport(session::OpenSession& opened, bool with_recordings, int file, const std::string& name)
      : opened_(opened),
        session_(opened.session()),
        archive_(file, name),
        result_{.session = std::string(session_.name()), .has_recordings = with_recordings} {}

  TransferResult run() && {
    archive_.add(std::string(kManifestMember),
                 Manifest{result_.session, opened_.workspace(), result_.has_recordings}.to_json());
    add_log();
    add_held();
    opened_.observer().run_cancellable("exporting", [&](const fs::Progress& progress) {
      add_session_files(progress);
      add_staged(progress);
    });
    result_.bytes = archive_.finish();
    return std::move(result_);
  }

 private:
  // The head first: a writer moves it only after the log has grown.
  void add_log() {
    constexpr size_t kLargestHead = 1 << 10;
    if (const auto head = read_file(audit::head_path(session_.log_path()), kLargestHead))
      archive_.add("log.head", *head);
    const Fd log = open_file(session_.log_path(), O_RDONLY | O_CREAT);
    audit::BlockCursor cursor(log.get(), session_.log_path().str());
    try {
      while (cursor.next_frame()) {
      }
    } catch (const Error& error) {
      opened_.observer().warning(fmt::format("{}; the export has what comes before", error.what()));
    }
    archive_.add("log.zst", log.get(), cursor.end().offset);
    result_.events = cursor.end().events;
  }

  void add_held() {
    const approvals::Outbox outbox(session_);
    for (const approvals::Pending& pending : outbox.list())
      archive_.add(fmt::format("{}{}", kHeldFolder, ++result_.held), encode_held(outbox.read(pending.id)));
  }

  void add_session_files(const fs::Progress& progress) {
    for (const std::string_view folder :
         {std::string_view(), std::string_view("attempt/"), kRecordingsFolder}) {
      for (const std::string& entry : list_directory(session_.directory().resolve(folder))) {
        const std::string name = std::string(folder) + entry;
        if (!limit_of_session_file(name) || name == "log.zst" || name == "log.head") continue;
        progress("exporting", 0, 0);
        const Fd file = open_file(session_.directory() / name, O_RDONLY);
        // An empty file keeps a later run from using the number that the log has given to a recording.
        const bool is_emptied = folder == kRecordingsFolder && !result_.has_recordings;
        archive_.add(name, file.get(), is_emptied ? 0 : fs::stat_of(file.get()).size);
      }
    }
  }

  void add_staged(const fs::Progress& progress) {
    const auto add_content = [&](uint64_t number, int file) {
      archive_.add(fmt::format("{}{}", kContentsFolder, number), file, fs::stat_of(file).size);
    };
    const auto [lines, transferred] =
        fs::export_staged(opened_.overlay(), opened_.workspace(), add_content, progress);
    archive_.add(std::string(kStagedMember), lines);
    if (const size_t covered = fs::find_covered_files(opened_.overlay().snapshot()).size(); covered > 0) {
      opened_.observer().warning(
          fmt::format("left out: {} that a later --read or --hide covers", counted(covered, "change")));
    }
    result_.files = transferred.files;
    result_.checkpoints = transferred.checkpoints;
    for (const AbsolutePath& path : transferred.left_out)
      result_.left_out.push_back(session::name_in(opened_.workspace(), path));
  }

  session::OpenSession& opened_;
  const session::Session& session_;
  ArchiveWriter archive_;
  TransferResult result_;
};

void require_replaceable(const AbsolutePath& path) {
  try {
    const Fd file = open_file(path, O_RDONLY);
    const auto first = ArchiveReader(file.get(), UINT64_MAX).next();
    if (first && first->name == kManifestMember) return;
  } catch (const Error&) {
    // It is some other file.
  }
  fail_usage("{} exists and is no export; choose another name, or remove it", path.str());
}

}  // namespace

TransferResult export_session(const session::Session& session, const ExportRequest& request,
                              session::Observer& observer) {
  // Open to write, so that a running command's contents are frozen.
  session::OpenSession opened(session, fs::Overlay::Access::read_write, observer);
  opened.release_workspace();  // the reader of a pipe may be slow
  const auto write_to = [&](int file, const std::string& name) {
    return SessionExport(opened, request.with_recordings, file, name).run();
  };
  if (!request.file) return write_to(STDOUT_FILENO, "standard output");

  const AbsolutePath path = real_path(*request.file).value_or(*request.file);
  if (struct stat status = {}; ::stat(path.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) return write_to(open_file(path, O_WRONLY).get(), path.str());
    if (status.st_size > 0) require_replaceable(path);
  }
  const AbsolutePath draft = path.parent() / fmt::format(".export-{}", hex(random_bytes(4)));
  const Fd file(storage::open(draft, O_WRONLY | O_CREAT | O_EXCL, 0666));
  if (!file) fail_errno("cannot make {}", path.str());
  const AtExit tidy([&] { ::unlink(draft.c_str()); });
  TransferResult result = write_to(file.get(), path.str());
  // The session may be removed next.
  check(storage::sync_data(file.get()), "cannot sync {}", path.str());
  check(storage::rename(draft, path), "cannot make {}", path.str());
  sync_directory(path.parent());
  return result;
}

}  // namespace escrow::review
