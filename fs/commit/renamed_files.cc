#include "fs/commit/renamed_files.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/storage.h"
#include "fs/changes/masked_files.h"
#include "fs/commit/plan.h"
#include "fs/commit/restage.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"
#include "fs/overlay/writer.h"

namespace escrow::fs {
namespace {

bool has_bare_renames(const Tree& tree) {
  return std::ranges::any_of(tree.nodes(), [](const auto& each) {
    const Node& node = *each.second;
    const Version* const version = node.staged.get();
    return version != nullptr && version->origin && !version->hidden && !node.links.empty() &&
           (node.directory || version->refers_to_host()) && Tree::path_of(node) != version->origin;
  });
}

// Whether the host has at the version's origin what the command took from there.
bool has_intact_source(const Snapshot& snapshot, const Differences& staged, const Version& version) {
  const auto source = staged.find(*version.origin);
  const std::optional<Stat> now = host::try_stat(*version.origin);
  return source != staged.end() && source->second.before && now &&
         snapshot.host_has(*source->second.before, source->first, *now);
}

}  // namespace

CopiedRenames copy_renamed_files(const Snapshot& snapshot, Store& store) {
  if (!has_bare_renames(snapshot.tree())) return {};
  Differences staged = scan(snapshot);
  std::vector<Difference*> files;
  uint64_t bytes = 0;
  bool has_directory = false;
  for (auto& [path, difference] : staged) {
    const std::optional<Version>& after = difference.after;
    if (!after || !after->origin || after->origin == path || difference.hidden) continue;
    if (difference.is_directory()) {
      has_directory = has_directory || has_intact_source(snapshot, staged, *after);
    } else if (after->refers_to_host() && !after->shared && after->stat.links == 1 &&
               has_intact_source(snapshot, staged, *after)) {
      files.push_back(&difference);
      bytes += after->stat.size;
    }
  }
  if (files.empty() && !has_directory) return {};
  if (files.size() > kMostRenamedFiles || bytes > kMostRenamedBytes) return {.are_too_large = true};

  for (Difference* file : files) {
    const Fd shown = open_after(snapshot, *file);
    if (!shown) continue;
    // A file that a directory took along has no digest, and an undo gives the original another time of
    // change.
    Base& source = *staged.at(*file->after->origin).before;
    if (source.content == kNoContent) source.digest = digest_of(shown.get());
    if (holds_credentials(snapshot, *file->after->origin)) continue;
    const Store::Created copy = store.copy_of(shown.get(), kWholeFile);
    if (files.size() <= kFewFiles)
      check(storage::sync_data(copy.file.get()), "cannot sync a renamed file's copy");
    file->after->content = copy.id;
    file->after->stat.size = stat_of(copy.file.get()).size;
  }
  if (files.size() > kFewFiles) sync_disks({store.path()});
  store.sync_names();
  return {restage(snapshot, staged, host::stat)};
}

CopiedRenames copy_renamed_files(Overlay& overlay) {
  if (!has_bare_renames(overlay.snapshot().tree())) return {};
  OverlayWriter writer(overlay, Rewrite::in_place);
  writer.pause();
  CopiedRenames copied = copy_renamed_files(writer.snapshot(), writer.store());
  if (copied.state)
    writer.replace(*copied.state, OverlayWriter::Discarded::keep, OverlayWriter::Others::keep);
  return copied;
}

}  // namespace escrow::fs
