#include "fs/overlay/aliases.h"

#include <tuple>

namespace escrow::fs {

Stat Aliases::shown(NodeId node, Stat stat) const {
  constexpr uint64_t kSpareBit = uint64_t{1} << 47;  // above the bits that git compares
  const Alias* alias = nullptr;
  if (const auto staged = of_staged_.find(node); staged != of_staged_.end()) {
    alias = &staged->second;
  } else if (const auto host = of_host_.find(stat.id());
             host != of_host_.end() && host->second.real.same_file(stat)) {
    alias = &host->second;
  } else {
    if (borrowed_.contains(stat.id())) stat.inode ^= kSpareBit;
    return stat;
  }
  std::tie(stat.device, stat.inode) = alias->shown.id();
  if (stat.modified == alias->real.modified) stat.modified = alias->shown.modified;
  if (stat.changed == alias->real.changed) stat.changed = alias->shown.changed;
  return stat;
}

void Aliases::update(const std::vector<Alias>& aliases) {
  const auto is_needed = [&](const Alias& alias) {
    const Stat now = shown(kNoNode, alias.real);
    return now.id() != alias.shown.id() || now.modified != alias.shown.modified ||
           now.changed != alias.shown.changed;
  };
  for (const Alias& alias : aliases) {
    if (alias.shown.id() != alias.real.id()) borrowed_.insert(alias.shown.id());
  }
  for (const Alias& alias : aliases) {
    if (alias.staged == kNoNode && is_needed(alias)) of_host_[alias.real.id()] = alias;
  }
  of_staged_.clear();
  for (const Alias& alias : aliases) {
    if (alias.staged != kNoNode && is_needed(alias)) of_staged_[alias.staged] = alias;
  }
}

}  // namespace escrow::fs
