#include "fs/overlay/draft.h"

#include <algorithm>

#include <fcntl.h>

#include "base/error.h"
#include "fs/git/index.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

constexpr uint64_t kLeastCostOfDigest = 64 << 10;

}  // namespace

Draft::~Draft() {
  for (const ContentId id : contents_) state_.store.remove_unused(id);
}

Version& Draft::stage(Node& node) {
  if (const auto drafted = versions_.find(node.id); drafted != versions_.end()) return drafted->second;
  Version version;
  if (node.staged) {
    version = *node.staged;
  } else {
    version = {.id = node.id, .stat = node.seen, .origin = Tree::origin_of(node)};
    version.shared = version.origin && node.seen.has_other_names();
    if (!version.origin) version.stat.links = 0;
    if (version.origin && node.seen.is_symlink()) version.target = state_.resolver.target_of(node);
  }
  Version& drafted = versions_[node.id] = std::move(version);
  for (const Link& link : node.links) {
    if (!link.parent->directory->entries.find(link.name)->second.staged) stage_name(link, node);
  }
  return drafted;
}

// Stages a name that only cached the host's entry.
void Draft::stage_name(const Link& link, Node& node) {
  const std::optional<AbsolutePath> above = Tree::origin_of(*link.parent);
  if (!above) return;
  stage(*link.parent);
  bases_[*above / link.name] = {.stat = node.seen, .target = versions_.at(node.id).target};
  entries_.push_back({link.parent->id, link.name, node.id});
}

Version& Draft::add(mode_t mode) {
  const NodeId id = state_.tree.new_id();
  return versions_[id] = {.id = id,
                          .stat = {.inode = number_of(id),
                                   .mode = mode,
                                   .links = S_ISDIR(mode) ? 2U : 1U,
                                   .uid = state_.tree.root().stat().uid,
                                   .gid = state_.tree.root().stat().gid,
                                   .size = S_ISDIR(mode) ? 4096U : 0U,
                                   .blocks = S_ISDIR(mode) ? 8U : 0U,
                                   .born = now_,
                                   .accessed = now_,
                                   .modified = now_,
                                   .changed = now_}};
}

void Draft::set_name(Node& directory, std::string_view name, NodeId node) {
  put_entry(directory, name, node);
}

void Draft::clear_name(Node& directory, std::string_view name) {
  const std::optional<AbsolutePath>& origin = stage(directory).origin;
  const bool covers = origin && find_base(*origin / name) != nullptr;
  put_entry(directory, name, covers ? std::optional(kWhiteout) : std::nullopt);
}

void Draft::put_entry(Node& directory, std::string_view name, std::optional<NodeId> node) {
  Stat& stat = stage(directory).stat;
  stat.modified = stat.changed = now_;
  entries_.push_back({directory.id, std::string(name), node});
}

const Base* Draft::find_base(const AbsolutePath& path) const {
  const auto drafted = bases_.find(path);
  return drafted != bases_.end() ? &drafted->second : state_.tree.base(path);
}

Base* Draft::base(const AbsolutePath& path) {
  const Base* known = find_base(path);
  return known == nullptr ? nullptr : &bases_.try_emplace(path, *known).first->second;
}

BaseAhead::Result* Draft::read_ahead(const AbsolutePath& path, const Stat& version) const {
  const auto found = state_.bases_ahead.find(path);
  return found != state_.bases_ahead.end() && found->second.version.same_version(version) ? &found->second
                                                                                          : nullptr;
}

void Draft::keep_base_bytes(const AbsolutePath& path) {
  const Base* known = find_base(path);
  if (known == nullptr || known->content != kNoContent || !known->stat.is_regular()) return;
  const bool index = is_git_index(path);
  if (!index && known->stat.size > kLargestMerge) return;
  if (state_.lower.class_of(path, false) != rules::FileClass::stage) return;
  if (BaseAhead::Result* ahead = read_ahead(path, known->stat);
      ahead != nullptr && ahead->content != kNoContent) {
    state_.unfinished_copies.erase(ahead->content);
    adopt(base(path)->content = std::exchange(ahead->content, kNoContent));
    return;
  }
  // An unreadable file can still be replaced.
  const Fd file = host::try_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  const auto intact = [&] { return stat_of(file.get()).same_version(known->stat); };
  if (!file || !intact() || (!index && is_binary_file(file.get()))) return;
  const Fd masked = state_.lower.masked(path, file.get());
  const ContentId copy = state_.store.copy_of(masked ? masked.get() : file.get(), kWholeFile).id;
  if (intact()) {
    adopt(copy);
    base(path)->content = copy;
  } else {
    state_.store.remove(copy);
  }
}

void Draft::add_digest(const AbsolutePath& path, Base& base) {
  if (!base.stat.is_regular() || base.content != kNoContent || base.digest != 0 ||
      base.stat.size > kLargestMerge || state_.digested >= kMostDigested ||
      state_.lower.class_of(path, false) != rules::FileClass::stage) {
    return;
  }
  state_.digested += std::max(base.stat.size, kLeastCostOfDigest);
  if (const BaseAhead::Result* ahead = read_ahead(path, base.stat); ahead != nullptr && ahead->digest != 0) {
    base.digest = ahead->digest;
    return;
  }
  const Fd file = state_.lower.open_shown(path);
  const uint64_t digest = file && stat_of(file.get()).size == base.stat.size ? digest_of(file.get()) : 0;
  if (host::try_stat(path).value_or(Stat()).same_version(base.stat)) base.digest = digest;
}

Update Draft::take_update() {
  Update update{.entries = std::move(entries_)};
  for (auto& [id, version] : versions_) update.versions.push_back(std::move(version));
  for (auto& [path, base] : bases_) {
    add_digest(path, base);
    update.bases.push_back({path, std::move(base)});
  }
  return update;
}

void Draft::record() {
  Update update = take_update();
  state_.git_pins.before_change(update);
  record(update);
  state_.git_pins.after_change(update);
}

void Draft::record_quietly() {
  record(take_update());
}

void Draft::record(const Update& update) {
  state_.record(update);
  for (const ContentId id : contents_) state_.quota.settle(id);
  contents_.clear();
}

}  // namespace escrow::fs
