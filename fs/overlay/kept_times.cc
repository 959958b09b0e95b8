#include "fs/overlay/kept_times.h"

namespace escrow::fs {

const KeptTimes::File* KeptTimes::find_host_file(FileId id, Time born) const {
  const auto found = of_host_.find(id);
  return found != of_host_.end() && found->second.born == born ? &found->second : nullptr;
}

Stat KeptTimes::shown(NodeId node, Stat stat) const {
  const auto staged = of_staged_.find(node);
  const File* file = staged != of_staged_.end() ? &staged->second : find_host_file(stat.id(), stat.born);
  if (file == nullptr) return stat;
  if (stat.modified == file->real.modified) stat.modified = file->shown.modified;
  if (stat.changed == file->real.changed) stat.changed = file->shown.changed;
  return stat;
}

void KeptTimes::update(const std::vector<File>& files) {
  const auto is_needed = [&](const File& file) {
    return file.real != file.shown || find_host_file(file.id, file.born) != nullptr;
  };
  for (const File& file : files) {
    if (file.staged == kNoNode && is_needed(file)) of_host_.insert_or_assign(file.id, file);
  }
  of_staged_.clear();
  for (const File& file : files) {
    if (file.staged != kNoNode && is_needed(file)) of_staged_.insert_or_assign(file.staged, file);
  }
}

}  // namespace escrow::fs
