#include "fs/commit/edit.h"

#include <algorithm>

#include "fs/changes/masked_files.h"
#include "fs/git/directory.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

// Whoever reads a repository meanwhile, or after a crash, finds every object that a ref names.
int order_of(const std::optional<GitPlace>& place, bool adds) {
  if (!place) return 1;
  if (place->part == GitPart::object) return adds ? 0 : 4;
  if (place->part == GitPart::packed_refs) return 2;
  return place->part == GitPart::ref || place->part == GitPart::ref_table ? 3 : 1;
}

// Where only the person changed the mode, theirs stays.
uint32_t mode_for(const Difference& difference) {
  const auto& [before, after, host] = std::tie(difference.before, difference.after, difference.host);
  const bool kept =
      before && host && before->stat.mode == after->stat.mode && host->type() == after->stat.type();
  return kept ? host->mode : after->stat.mode;
}

void add_reference(Item& item, const Differences& differences, const AbsolutePath& path,
                   const Difference& difference) {
  const Version& after = *difference.after;
  const auto found = differences.find(*after.origin);
  const std::optional<Stat> original =
      found != differences.end() ? found->second.host.unboxed() : host::stat(*after.origin);
  if (!original || original->type() != after.stat.type()) return;
  if (original->is_symlink() && host::read_link(*after.origin) != after.target) return;
  item.source = after.origin;
  item.original = original;
  item.modified = original->modified;
  if (found != differences.end()) {
    const Difference& source = found->second;
    if (source.before && source.before->stat.mode == after.stat.mode) item.mode = original->mode;
    // If its old name stays with a mere copy of it, the two must not become one file.
    item.linked = source.live() || (source.after && source.after->id == after.id);
  }
  // Its old time would tell `make` that nothing changed here.
  if (difference.host && difference.host->is_regular() && *after.origin != path && original->links == 1 &&
      after.stat.links == 1) {
    item.linked = false;
    item.modified.reset();
  }
}

// The real values go into this one name, whatever others the staged file has.
void unmask(const Snapshot& snapshot, Item& item, const AbsolutePath& source) {
  if (item.content != kNoContent) {
    const Fd file = snapshot.store().open(item.content);
    if (stat_of(file.get()).size > kLargestMerge) return;
    item.bytes = whole_contents(file.get());
  }
  item.bytes = snapshot.lower().unmasked(source, item.bytes);
  item.content = kNoContent;
  item.inode = kNoNode;
}

Item item_for(const Snapshot& snapshot, const Differences& differences, const AbsolutePath& path,
              const Difference& difference) {
  const Version& after = *difference.after;
  Item item{.mode = mode_for(difference), .inode = after.id, .bytes = after.target, .xattrs = after.xattrs};
  if (difference.bytes) {
    item.inode = kNoNode;
    item.bytes = *difference.bytes;
  } else if (after.content != kNoContent) {
    item.content = after.content;
    // A time that was set on purpose, as tar does, stays if nothing was built from this path before.
    const bool chosen = after.stat.modified < after.stat.born || after.stat.modified > after.stat.changed;
    if (chosen && !difference.host) item.modified = after.stat.modified;
  } else if (difference.is_reference()) {
    add_reference(item, differences, path, difference);
  }
  if (difference.bytes || after.content != kNoContent) {
    if (const auto source = source_of_values(snapshot, path, difference)) unmask(snapshot, item, *source);
  }
  // What is renamed and has to be made anew takes its attributes along.
  if (!item.source && after.origin && *after.origin != path) item.xattrs.carry(host::xattrs(*after.origin));
  return item;
}

// What replaces an entry of its kind inherits the attributes that it does not change, and a file that moves
// keeps them. All others go with their entry.
void note_old_xattrs(Edits& edits) {
  std::map<AbsolutePath, const Item*> moved;
  for (const auto& [path, edit] : edits) {
    if (edit.fresh && edit.fresh->linked) moved[*edit.fresh->source] = &*edit.fresh;
  }
  for (auto& [path, edit] : edits) {
    if (!edit.old) continue;
    if (const auto same = moved.find(path); same != moved.end()) {
      edit.old_xattrs = same->second->xattrs.inverse(path);
    } else if (edit.fresh && (edit.fresh->source ? edit.fresh->original->same_file(*edit.old)
                                                 : (edit.fresh->mode & S_IFMT) == edit.old->type())) {
      edit.old_xattrs = edit.fresh->xattrs.inverse(path);
      if ((edit.fresh->mode & S_IRUSR) == 0)
        edit.old_xattrs.carry(host::xattrs(path));  // or it could not inherit
    } else {
      edit.old_xattrs.carry(host::xattrs(path));
    }
  }
}

// Written files are as new as the commit, so that `make` takes them for newer than what the person built
// meanwhile. A nanosecond apart, they keep the order in which the command wrote them.
void stamp(std::vector<std::pair<Time, Item*>> written) {
  std::ranges::sort(written, std::greater());
  Time now = Time::now();
  for (size_t i = 0; i < written.size(); ++i) {
    if (i > 0 && written[i].first != written[i - 1].first) {
      now = now.nanoseconds > 0 ? Time{now.seconds, now.nanoseconds - 1} : Time{now.seconds - 1, 999'999'999};
    }
    written[i].second->modified = now;
  }
}

void unshare_lone_inodes(Edits& edits) {
  std::vector<NodeId> inodes;
  for (const auto& [path, edit] : edits) {
    if (edit.fresh) inodes.push_back(edit.fresh->inode);
  }
  std::ranges::sort(inodes);
  for (auto& [path, edit] : edits) {
    if (edit.fresh && std::ranges::equal_range(inodes, edit.fresh->inode).size() == 1)
      edit.fresh->inode = kNoNode;
  }
}

}  // namespace

Edits edits_for(const Snapshot& snapshot, const Differences& differences) {
  Edits edits;
  std::vector<std::pair<Time, Item*>> written;
  for (const auto& [path, difference] : differences) {
    if (!difference.live() || (!difference.host && !difference.after)) continue;
    Edit& edit = edits.emplace_hint(edits.end(), path, Edit{.old = difference.host})->second;
    if (edit.old && edit.old->is_symlink()) edit.old_target = host::read_link(path);
    edit.order = order_of(git_place_of(snapshot, differences, path), difference.after.has_value());
    if (!difference.after) continue;
    edit.has_unseen_edits = difference.bytes && difference.host_changed;
    Item& item = edit.fresh.emplace(item_for(snapshot, differences, path, difference));
    if (!S_ISREG(item.mode) || item.modified) continue;
    // What was built inside has not seen a merged or renamed file.
    const bool as_written = !difference.bytes && difference.after->content != kNoContent;
    written.emplace_back(as_written ? difference.after->stat.modified : Time::now(), &item);
  }
  note_old_xattrs(edits);
  stamp(std::move(written));
  unshare_lone_inodes(edits);
  return edits;
}

}  // namespace escrow::fs
