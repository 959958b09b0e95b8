#include "fs/mount/mount_state.h"

#include <unistd.h>

#include <climits>

#include "fs/overlay/access.h"

namespace escrow::fs {

MountState::MountState(AbsolutePath place, std::unique_ptr<const FilteredView> view,
                       std::optional<MountServer::Writer> sessions_writer, FailureMonitor& monitor)
    : folder(std::move(place)),
      writer(std::move(sessions_writer)),
      raiser(*this, monitor),
      table(std::move(view), [this](const AbsolutePath& path, FileEvent event) {
        if (!written.contains(path)) raiser.post(std::move(event));
      }) {}

void MountState::settle() {
  if (written.empty()) return;
  if (std::unique_ptr<const FilteredView> view = writer->catch_up()) table.show(std::move(view));
  written.clear();
}

MountState::Inode& MountState::inode(fuse_ino_t id) const {
  Inode* const found = table.find(id);
  if (found == nullptr) refuse(ESTALE);
  return *found;
}

struct stat MountState::attributes(const Inode& inode) {
  struct stat shown{};
  shown.st_ino = inode.id;
  shown.st_mode = inode.stat.mode;
  shown.st_nlink = inode.removed ? 0 : 1;
  shown.st_uid = ::geteuid();
  shown.st_gid = ::getegid();
  shown.st_size = static_cast<off_t>(inode.stat.size);
  shown.st_blocks = (shown.st_size + 511) / 512;
  shown.st_atim = shown.st_mtim = inode.stat.modified.spec();
  shown.st_ctim = inode.stat.changed.spec();
  return shown;
}

void MountState::answer_entry(fuse_req_t raw, Inode& inode) {
  fuse_entry_param entry = {.ino = inode.id, .attr = attributes(inode)};
  entry.attr.st_nlink = 1;
  if (fuse_reply_entry(raw, &entry) == 0) ++inode.lookups;
}

uint64_t MountState::add_handle(OpenFile file) {
  handles.emplace(next_handle_, std::move(file));
  return next_handle_++;
}

// The raiser's own thread touches. Not even SIGKILL ends its wait for an answer while the device is open, so
// it must not be what keeps the device open.
pid_t MountState::start_toucher() {
  check(::close_range(STDERR_FILENO + 1, UINT_MAX, CLOSE_RANGE_UNSHARE),
        "cannot give a thread its own files");
  return ::gettid();
}

std::optional<EventRaiser::Source::Present> MountState::prepare(const FileEvent& event) {
  const MutexLock lock(mutex);
  Inode* const directory = table.find(event.directory);
  if (directory == nullptr || directory->removed) return std::nullopt;
  const AbsolutePath place = folder.resolve(*directory->path.relative_to(table.view().workspace()));
  const Inode* const present = event.name == "." ? directory : table.child(*directory, event.name);
  return present != nullptr ? Present{place, present->stat.mode, present->id} : Present{place};
}

void MountState::answer_present(fuse_req_t raw, fuse_ino_t directory, const std::string& name) {
  serve(raw, [&](MountState&) {
    Inode* const present = table.child(inode(directory), name);
    if (present == nullptr) refuse(ENOENT);
    answer_entry(raw, *present);
  });
}

void MountState::answer_removed(fuse_req_t raw, fuse_ino_t id, mode_t type) {
  serve(raw, [&](MountState&) {
    Inode* const old = table.find(id);
    old != nullptr && old->removed ? answer_entry(raw, *old) : raiser.answer_placeholder(raw, type);
  });
}

}  // namespace escrow::fs
