#include "fs/commit/undo_record.h"

#include <algorithm>

#include "fs/commit/plan.h"
#include "fs/commit/planner.h"
#include "fs/commit/restage.h"
#include "fs/git/directory.h"
#include "fs/overlay/codec.h"

namespace escrow::fs {
namespace {

// Commits that the person makes afterwards may need them, and they harm nobody.
bool stays_in_repository(const Snapshot& snapshot, const Differences& committed, const AbsolutePath& path,
                         const Edits& edits) {
  const std::optional<GitPlace> place = git_place_of(snapshot, committed, path);
  return place && place->part == GitPart::object && !edits.at(path).old && !edits.contains(place->repository);
}

StoredDifference inverse_of(const AbsolutePath& path, const Difference& difference, const Edit& edit,
                            std::map<FileId, NodeId>& inodes) {
  StoredDifference inverse{.path = path, .hidden = difference.hidden};
  if (edit.result) {
    const ContentId content = difference.bytes ? kNoContent : difference.after->content;
    inverse.before = {*edit.result, content, difference.after->target};
  }
  if (!edit.old) return inverse;
  inverse.after = displaced_version(path, edit);
  inverse.after->id = inodes.try_emplace(edit.old->id(), NodeId{inodes.size() + 1}).first->second;
  inverse.after->stat.changed = {};  // so that its time counts as chosen
  return inverse;
}

}  // namespace

Version displaced_version(const AbsolutePath& path, const Edit& edit) {
  return {.stat = *edit.old,
          .origin = stays_in_place(edit) ? path : edit.moved_to.unboxed(),
          .content = edit.kept,
          .target = edit.old_target.value_or(""),
          .xattrs = edit.old_xattrs};
}

std::string encoded_undo_record(const Snapshot& snapshot, Differences committed, const Edits& edits) {
  constexpr size_t kAmpleForEach = 1024;
  Encoder record;
  record.reserve(edits.size() * kAmpleForEach);
  record.put(Time::now());
  const auto is_undone = [&](const auto& each) {
    return !stays_in_repository(snapshot, committed, each.first, edits);
  };
  record.put(std::ranges::count_if(edits, is_undone));
  std::map<FileId, NodeId> inodes;
  for (const auto& each : edits) {
    if (is_undone(each)) record.put(inverse_of(each.first, committed.at(each.first), each.second, inodes));
  }
  prune(committed);
  record.put(committed.size());
  for (const auto& [path, difference] : committed) {
    record.put(StoredDifference{path, difference.before.unboxed(), difference.after, difference.hidden,
                                difference.host_changed});
  }
  return record.take();
}

Time visit_undo_record(const AbsolutePath& overlay,
                       const std::function<void(UndoList, StoredDifference&)>& visit) {
  Time time;
  const std::optional<std::string> bytes = read_published(PlanFiles(overlay).undo);
  if (!bytes) return time;
  Decoder record(*bytes);
  record.get(time);
  for (const UndoList list : {UndoList::inverse, UndoList::staged}) {
    size_t count = 0;
    for (record.get(count); count > 0; --count) {
      StoredDifference each;
      record.get(each);
      visit(list, each);
    }
  }
  record.finish();
  return time;
}

UndoRecord read_undo_record(const AbsolutePath& overlay) {
  const std::optional<std::string> bytes = read_published(PlanFiles(overlay).undo);
  return bytes ? decode<UndoRecord>(*bytes) : UndoRecord();
}

void remove_unused_contents(OverlayWriter& writer) {
  std::unordered_set<ContentId> live;
  visit_undo_record(writer.directory(), [&](UndoList, const StoredDifference& each) {
    if (each.before) live.insert(each.before->content);
    if (each.after) live.insert(each.after->content);
  });
  writer.remove_unused_contents(std::move(live));
}

}  // namespace escrow::fs
