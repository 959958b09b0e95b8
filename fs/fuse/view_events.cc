#include "fs/fuse/view_events.h"

#include <sys/inotify.h>

#include <vector>

#include "fs/fuse/request.h"

namespace escrow::fs {
namespace {

Entry entry_in(const Node& directory, const std::string& name) {
  const auto entry = directory.directory->entries.find(name);
  return entry == directory.directory->entries.end() ? Entry() : entry->second;
}

FileEvent event_for(const Node& directory, const std::string& name, const Node* old) {
  return {number_of(directory.id), name, old != nullptr ? old->stat().type() : 0,
          old != nullptr ? number_of(old->id) : 0};
}

}  // namespace

// The name of a hidden file must not get inside.
bool ViewEvents::is_reported(const std::optional<AbsolutePath>& directory, const std::string& name,
                             bool is_directory) const {
  mount_.mutex.assert_held();
  return toucher_ && directory && !host::is_temporary(name) &&
         mount_.inodes.lower().rules().classify(*directory / name, is_directory) ==
             rules::Placement{rules::FileClass::stage, rules::HostEntry::visible};
}

void ViewEvents::host_changed(const Node& directory, const std::string& name, uint32_t mask) {
  const bool is_directory = (mask & IN_ISDIR) != 0;
  if ((mask & IN_CLOSE_WRITE) != 0 || !is_reported(Tree::origin_of(directory), name, is_directory)) return;
  const Entry entry = entry_in(directory, name);
  const bool written = (mask & IN_MODIFY) != 0;
  if (entry.staged && !(written && entry.node != nullptr && entry.node->is_reference())) return;
  const bool is_new = (mask & IN_CREATE) != 0 || ((mask & IN_MOVED_TO) != 0 && is_directory);
  FileEvent event = event_for(directory, name, is_new ? nullptr : entry.node);
  if (!is_new && event.old_type == 0) event.old_type = is_directory ? S_IFDIR : S_IFREG;
  event.renamed = (mask & (IN_CREATE | IN_DELETE | IN_MOVE)) != 0;
  event.written = written;
  raiser_.post(std::move(event));
}

void ViewEvents::staged_changed(const Node& directory, const std::string& name) {
  const Node* const old = entry_in(directory, name).node;
  if (!is_reported(Tree::path_of(directory), name, old != nullptr && old->directory)) return;
  FileEvent event = event_for(directory, name, old);
  event.renamed = event.written = true;
  raiser_.post(std::move(event));
}

void ViewEvents::lost_events(const Node& directory) {
  const std::optional<AbsolutePath> path = Tree::path_of(directory);
  if (path && !path->is_root() && is_reported(path->parent(), std::string(path->name()), true))
    raiser_.post({number_of(directory.id), ".", S_IFDIR});
}

pid_t ViewEvents::start_toucher() {
  return mount_.warmer;
}

std::optional<EventRaiser::Source::Present> ViewEvents::prepare(const FileEvent& event) {
  Present present;
  std::vector<Invalidation> stale = {{NodeId{event.directory}, ""}};
  {
    const MutexLock lock(mount_.mutex);
    mount_.mutex.assert_held();
    Node* const directory = mount_.inodes.find(NodeId{event.directory});
    const std::optional<AbsolutePath> path = directory != nullptr ? Tree::path_of(*directory) : std::nullopt;
    if (!path) return std::nullopt;
    const Node* const node =
        event.name == "." ? directory : mount_.inodes.look_up({*directory, event.name}).node;
    present.directory = *path;
    if (node != nullptr) {
      present.mode = node->stat().mode;
      present.node = number_of(node->id);
      stale.push_back({node->id, ""});
    }
    if (node == nullptr || (event.renamed && present.node != event.old_node))
      stale.push_back({directory->id, event.name});
    mount_.inodes.collect();
  }
  mount_.watcher.invalidate(stale);
  return present;
}

void ViewEvents::answer_present(fuse_req_t raw, fuse_ino_t directory, const std::string& name) {
  Request::serve(raw, [&](Request& request) {
    Node* const node = request.inodes.look_up({request.node(directory), name}).node;
    if (node == nullptr) refuse(ENOENT);
    const fuse_entry_param entry = {.ino = number_of(node->id), .attr = request.attributes(*node)};
    if (fuse_reply_entry(raw, &entry) == 0) ++node->kernel.lookups;
  });
}

void ViewEvents::answer_removed(fuse_req_t raw, fuse_ino_t id, mode_t type) {
  Request::serve(raw, [&](Request& request) {
    Node* const node = request.inodes.find(NodeId{id});
    if (node == nullptr || !node->removed()) return raiser_.answer_placeholder(raw, type);
    fuse_entry_param entry = {.ino = id, .attr = request.attributes(*node)};
    entry.attr.st_nlink = 1;
    if (fuse_reply_entry(raw, &entry) == 0) ++node->kernel.lookups;
  });
}

}  // namespace escrow::fs
