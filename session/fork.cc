#include "session/fork.h"

#include <fcntl.h>

#include <cerrno>
#include <chrono>

#include "base/diagnostics.h"
#include "base/durable.h"
#include "base/error.h"
#include "base/file.h"
#include "base/storage.h"
#include "fs/commit/rewind.h"
#include "fs/overlay/clone.h"
#include "fs/overlay/writer.h"
#include "session/conversations.h"
#include "session/feedback/feedback.h"
#include "session/last_run.h"
#include "session/masking.h"
#include "session/open_session.h"
#include "session/turn_history.h"

namespace escrow::session {
namespace {

[[noreturn]] void fail_name_taken(const Session& session) {
  fail_usage("there is already a session named {0}; choose another name, or delete it with `escrow rm {0}`",
             session.name());
}

void fill_draft(const OpenSession& opened, const fs::Snapshot& state, const Session& fork,
                std::string_view from) {
  const Session& parent = opened.session();
  const Session draft = fork.draft();
  make_directories(draft.directory());
  fs::clone_snapshot(state, draft.overlay_directory());
  remember_placeholders(draft, placeholders_of(parent));
  inherit_turns(parent, from, draft.directory());
  copy_feedback(parent, draft);
  Metadata metadata = opened.metadata();
  copy_conversations(parent, fork, metadata.files);
  draft.begin_run(draft.lock(Session::Purpose::change), metadata);
  // The verbs' latest session stays the same until the fork is run.
  set_last_run(draft, parent.last_run() - std::chrono::microseconds(1));
}

// The contents are as durable as the parent's, and need only their names.
void sync_draft(const Session& draft) {
  for (const AbsolutePath& directory : {draft.overlay_directory(), draft.directory()}) {
    for (const std::string& name : list_directory(directory)) {
      const AbsolutePath path = directory / name;
      check(storage::sync(open_file(path, O_RDONLY).get()), "cannot sync {}", path.str());
    }
  }
  sync_directory(draft.directory());
}

void publish_draft(const Session& fork) {
  if (storage::rename(fork.draft().directory(), fork.directory()) == 0) return;
  if (errno == ENOTEMPTY || errno == EEXIST) fail_name_taken(fork);
  fail_errno("cannot make session {}", fork.name());
}

void take_back_forks(const std::vector<Session>& forks, size_t published) {
  try {
    for (size_t i = 0; i < published; ++i) forks[i].remove(forks[i].lock(Session::Purpose::change));
    for (const Session& fork : forks) remove_tree(fork.draft().directory());
  } catch (const Error& error) {
    diagnose("a fork that failed has left files: {}", error.what());
  }
}

}  // namespace

std::vector<Session> fork(const Session& parent, const std::vector<std::string>& names,
                          const ForkOptions& options, Observer& observer) {
  const AbsolutePath workspace = parent.metadata().workspace;
  std::vector<Session> forks;
  for (const std::string& name : names) {
    if (forks.emplace_back(workspace, name).exists()) fail_name_taken(forks.back());
  }

  std::optional<OpenSession> open_parent(std::in_place, parent, fs::Overlay::Access::read_write, observer);
  // A running session freezes its contents when it is opened, and the copies came later.
  if (open_parent->copy_renamed_files())
    open_parent.emplace(parent, fs::Overlay::Access::read_write, observer);
  OpenSession& opened = *open_parent;
  parent.remove_drafts();
  fs::Overlay& overlay = opened.overlay();
  const fs::Snapshot state =
      options.from ? fs::snapshot_if_rewound(overlay, *options.from) : overlay.snapshot();
  fs::OverlayWriter(overlay).share_contents();
  // This also writes out what a running parent has logged so far.
  opened.record(audit::Fork{names, options.from.value_or("")});

  size_t published = 0;
  try {
    for (const Session& each : forks) {
      fill_draft(opened, state, each, options.from.value_or(""));
      // The conversation goes on to the parent's present, and the files do not.
      if (options.from) note_dropped_work(each.draft(), Remark::Kind::rewind, *options.from, {}, observer);
      if (options.durable) sync_draft(each.draft());
    }
    for (; published < forks.size(); ++published) publish_draft(forks[published]);
    if (options.durable) sync_directory_and_parents(parent.directory().parent());
  } catch (const Error&) {
    take_back_forks(forks, published);
    throw;
  }
  return forks;
}

}  // namespace escrow::session
