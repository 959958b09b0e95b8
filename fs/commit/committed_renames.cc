#include "fs/commit/committed_renames.h"

#include "fs/commit/plan.h"
#include "fs/overlay/host.h"

namespace escrow::fs {

Update follow_committed_renames(const Tree& tree) {
  Update update;
  for (const auto& [id, node] : tree.nodes()) {
    const Version* version = node->staged.get();
    if (version == nullptr || !version->origin || version->content != kNoContent || version->hidden) continue;
    const std::optional<AbsolutePath> path = Tree::path_of(*node);
    if (!path || path == version->origin) continue;
    const std::optional<Stat> there = host::try_stat(*path);
    const std::optional<Stat> source = host::try_stat(*version->origin);
    if (!there || there->type() != version->stat.type()) continue;
    // A commit moves a file's inode, but copies one that replaces another, and makes a directory anew.
    const bool has_left = !source || source->type() != there->type();
    const bool has_arrived = there->is_directory() || there->size == version->stat.size;
    if (!(has_left && has_arrived) && (there->is_directory() || !is_same_inode(*there, version->stat)))
      continue;
    update.versions.emplace_back(*version).origin = path;
    update.bases.push_back({*path, Base{.stat = *there, .target = version->target}});
  }
  return update;
}

CommittedOrigins find_committed_origins(const Tree& checkpoint, Time time, const Committed& committed) {
  CommittedOrigins origins;
  for (const auto& [id, node] : checkpoint.nodes()) {
    const Version* version = node->staged.get();
    if (version == nullptr || !version->origin || version->content != kNoContent || version->hidden) continue;
    const std::optional<AbsolutePath> path = Tree::path_of(*node);
    if (!path || path == version->origin) continue;
    const auto add = [&](const AbsolutePath& shown, const Committed::value_type& origin) {
      // If the command renamed it back and then changed it, the origin has a later version of the same file.
      const std::optional<Time>& written = origin.second.changed;
      if (written <= time || checkpoint.find_staged(*version->origin) != nullptr || committed.contains(*path))
        origins.emplace(shown, origin.first);
    };
    if (!node->directory) {
      if (const auto origin = committed.find(*version->origin); origin != committed.end())
        add(*path, *origin);
      continue;
    }
    for (const auto& origin : beneath(committed, *version->origin)) {
      const std::string_view rest = *origin.first.relative_to(*version->origin);
      const auto own = node->directory->entries.find(rest.substr(0, rest.find('/')));
      if (own == node->directory->entries.end() || !own->second.staged) add(*path / rest, origin);
    }
  }
  return origins;
}

void replace_committed_origins(const CommittedOrigins& origins, Time time, const Committed& committed,
                               const Snapshot& present, Differences& staged) {
  if (origins.empty()) return;
  const Differences now = scan(present);
  for (const auto& [path, origin] : origins) {
    const auto copy = now.find(path);
    if (copy != now.end() &&
        (copy->second.after ? copy->second.after->stat.changed <= time : !committed.contains(path))) {
      staged[path] = copy->second;
    } else {
      staged.erase(path);
    }
    // The scan took what is there now for the file that had moved away.
    if (const auto source = staged.find(origin); source != staged.end() && !source->second.after)
      staged.erase(source);
  }
}

}  // namespace escrow::fs
