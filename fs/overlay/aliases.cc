#include "fs/overlay/aliases.h"

#include <tuple>

namespace escrow::fs {

Stat Aliases::shown(Stat stat) const {
  constexpr uint64_t kSpareBit = uint64_t{1} << 47;  // above the bits that git compares
  const auto found = aliases_.find(stat.id());
  if (found == aliases_.end() || !found->second.real.same_file(stat)) {
    if (borrowed_.contains(stat.id())) stat.inode ^= kSpareBit;
    return stat;
  }
  const Alias& alias = found->second;
  std::tie(stat.device, stat.inode) = alias.shown.id();
  if (stat.modified == alias.real.modified) stat.modified = alias.shown.modified;
  if (stat.changed == alias.real.changed) stat.changed = alias.shown.changed;
  return stat;
}

void Aliases::carry_over(const Stat& before, const Stat& after, bool same_bytes) {
  Stat wanted = shown(before);
  if (!same_bytes) std::tie(wanted.modified, wanted.changed) = std::tie(after.modified, after.changed);
  const Stat now = shown(after);
  if (now.id() == wanted.id() && now.modified == wanted.modified && now.changed == wanted.changed) return;
  aliases_.erase(before.id());
  aliases_[after.id()] = {after, wanted};
  if (wanted.id() != after.id()) borrowed_.insert(wanted.id());
}

}  // namespace escrow::fs
