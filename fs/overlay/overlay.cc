#include "fs/overlay/overlay.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/kept.h"
#include "fs/overlay/state.h"

namespace escrow::fs {
namespace {

constexpr size_t kLongestCheckpointName = 64;

void check_checkpoint_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (name.size() > kLongestCheckpointName || name.starts_with('-') || !std::ranges::all_of(name, allowed)) {
    fail_usage("'{}' cannot name a checkpoint: use up to {} letters, digits, dots, dashes and underscores",
               name, kLongestCheckpointName);
  }
}

// A commit follows no symlink, not even on the way to its own files.
AbsolutePath real_place(const AbsolutePath& directory, Overlay::Access access) {
  if (access == Overlay::Access::read_write) make_directories(directory);
  return real_path(directory).value_or(directory);
}

bool touches_stage(const Lower& lower, const Node& directory, const AbsolutePath& path) {
  return std::ranges::any_of(directory.directory->entries, [&](const auto& named) {
    const auto& [name, entry] = named;
    if (!entry.staged) return false;
    const bool is_directory = entry.node != nullptr && entry.node->directory;
    return lower.class_of(path / name, is_directory) == rules::FileClass::stage ||
           (is_directory && touches_stage(lower, *entry.node, path / name));
  });
}

std::string add_checkpoint(OverlayState& state, std::string_view name) {
  const auto& checkpoints = state.journal.checkpoints();
  const auto taken = [&](std::string_view wanted) {
    return std::ranges::find(checkpoints, wanted, &CheckpointRecord::name) != checkpoints.end();
  };
  if (taken(name)) fail_usage("there is already a checkpoint named '{}': choose another name", name);
  std::string chosen(name);
  for (size_t number = checkpoints.size() + 1; chosen.empty() || taken(chosen); ++number) {
    chosen = std::to_string(number);
  }
  const ContentId frozen_below = state.store.next();
  state.journal.append(CheckpointRecord{chosen, Time::now().seconds, frozen_below});
  state.store.freeze_below(frozen_below);
  return chosen;
}

}  // namespace

Overlay::Overlay(const AbsolutePath& directory, rules::FileRules rules, Access access,
                 std::vector<GeneratedFile> generated, std::shared_ptr<const Mask> mask)
    : state_(std::make_unique<OverlayState>(real_place(directory, access),
                                            Lower(std::move(rules), std::move(generated), std::move(mask)),
                                            access == Access::read_write, mutex_)) {}

Overlay::~Overlay() = default;

bool Overlay::untouched() const {
  const MutexLock lock(mutex_);
  return !touches_stage(state_->lower, state_->tree.root(), AbsolutePath());
}

Snapshot Overlay::snapshot() const {
  const MutexLock lock(mutex_);
  if (state_->writable)
    return {std::make_shared<const Tree>(state_->tree.copy()), state_->lower, state_->store};
  // A reader's tree never changes, so it needs no copy.
  return {std::shared_ptr<const Tree>(std::shared_ptr<const Tree>(), &state_->tree), state_->lower,
          state_->store, [&journal = state_->journal] { return journal.is_outdated(); }};
}

Snapshot Overlay::snapshot(std::string_view checkpoint) const {
  const MutexLock lock(mutex_);
  return {std::make_shared<const Tree>(state_->tree_at(state_->checkpoint(checkpoint))), state_->lower,
          state_->store};
}

void Overlay::read_file(const AbsolutePath& path, const Output& output) const {
  const Snapshot now = snapshot();
  Tree tree = now.tree().copy();  // a lookup caches what it finds
  Resolver resolver(tree, now.lower(), now.store(), [&](const Update& update) { tree.apply(update); });
  const Node& node = resolver.walk(path);
  if (node.directory) throw system_failure(EISDIR, "cannot read " + path.str());
  if (!node.stat().is_regular()) fail("cannot read {}: it is not a regular file", path.str());
  const Fd file = resolver.open(node);
  if (!file) throw system_failure(ENOENT, "cannot read " + path.str());
  const Fd masked = resolver.masked(node, file.get());
  stream_contents(masked ? masked.get() : file.get(), output);
}

std::string Overlay::checkpoint(std::string_view name) {
  check_checkpoint_name(name);
  const MutexLock lock(mutex_);
  return add_checkpoint(*state_, name);
}

std::vector<Checkpoint> Overlay::checkpoints() const {
  const MutexLock lock(mutex_);
  std::vector<Checkpoint> all;
  for (const CheckpointRecord& checkpoint : state_->journal.checkpoints())
    all.push_back({checkpoint.name, checkpoint.time});
  return all;
}

void Overlay::sync() {
  const MutexLock lock(mutex_);
  state_->sync();
}

void Overlay::depend_on(const AbsolutePath& file) {
  const MutexLock lock(mutex_);
  state_->companions.push_back(file);
}

void Overlay::limit_to(Room room) {
  const MutexLock lock(mutex_);
  state_->quota.limit_to(std::move(room));
}

std::optional<std::string> Overlay::rewind(std::string_view name) {
  const MutexLock lock(mutex_);
  OverlayState& state = *state_;
  const Journal::PlacedCheckpoint checkpoint = state.checkpoint(name);
  std::optional<std::string> left;
  if (!state.journal.is_at_checkpoint()) left = add_checkpoint(state, "");
  state.journal.return_to(checkpoint);
  state.load();
  // A discard saved them just before, so those that it dropped are saved nowhere.
  if (name != kDiscarded) forget_kept(state);
  state.sync();
  return left;
}

}  // namespace escrow::fs
