#include "fs/overlay/snapshot.h"

#include "fs/git/index.h"
#include "fs/overlay/contents.h"

namespace escrow::fs {

bool Snapshot::host_has(const Base& base, const AbsolutePath& path, const Stat& now) const {
  if (base.stat.type() != now.type()) return false;
  if (now.is_symlink()) return host::read_link(path) == base.target;
  if (!now.is_regular()) return true;
  const bool alike = now.inode == base.stat.inode && now.same_bytes(base.stat);
  if (alike && now.changed == base.stat.changed) return true;
  if (base.content != kNoContent) {
    const Fd kept = store_->open(base.content);
    const Fd shown = lower_->open_shown(path);
    return kept && shown && equivalent_contents(path, kept.get(), shown.get());
  }
  if (const Fd file = base.digest != 0 && now.size == base.stat.size ? lower_->open_shown(path) : Fd())
    return digest_of(file.get()) == base.digest;
  // A write can hide all but the time of change, unless something else explains that.
  return alike && (now.links != base.stat.links || now.mode != base.stat.mode);
}

GitHead pinned_head(const Snapshot& snapshot, const AbsolutePath& git_directory) {
  return head_of(git_directory, [&](const AbsolutePath& path) {
    if (!snapshot.tree().is_pinned(path)) return host::try_open_regular(path);
    const Base* base = snapshot.tree().base(path);
    return base != nullptr && base->content != kNoContent ? snapshot.store().open(base->content) : Fd();
  });
}

}  // namespace escrow::fs
