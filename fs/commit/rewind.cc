#include <utility>

#include "fs/changes/difference.h"
#include "fs/commit/commit.h"
#include "fs/commit/plan.h"
#include "fs/commit/restage.h"
#include "fs/overlay/host.h"
#include "fs/overlay/writer.h"

namespace escrow::fs {
namespace {

// A checkpoint can hold a rename that has been committed since, so that the host has the file or directory at
// its new place. Returns the update that makes those show from there.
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

}  // namespace

std::optional<std::string> rewind(Overlay& overlay, std::string_view checkpoint) {
  OverlayWriter writer(overlay);
  writer.pause();
  const Snapshot target = overlay.snapshot(checkpoint);
  const Update renames = follow_committed_renames(target.tree());
  std::optional<std::string> left = writer.checkpoint_if_new();
  if (!overlay.is_borrowed()) {
    writer.return_to(checkpoint);
    if (!renames.empty()) writer.amend(renames);
    return left;
  }
  Tree tree = target.tree().copy();
  tree.apply(renames);
  const Differences staged =
      scan({std::make_shared<const Tree>(std::move(tree)), target.lower(), target.store()});
  writer.replace(restage(writer.snapshot(), staged, host::stat), OverlayWriter::Discarded::keep,
                 OverlayWriter::Others::keep);
  return left;
}

}  // namespace escrow::fs
