#include "fs/overlay/overlay.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/kept.h"
#include "fs/overlay/state.h"

namespace escrow::fs {
namespace {

constexpr size_t kLongestMarkName = 64;

void check_mark_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (name.size() > kLongestMarkName || name.starts_with('-') || !std::ranges::all_of(name, allowed)) {
    fail_usage("'{}' cannot name a checkpoint: use up to {} letters, digits, dots, dashes and underscores",
               name, kLongestMarkName);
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

}  // namespace

Overlay::Overlay(const AbsolutePath& directory, rules::FileRules rules, Access access,
                 std::vector<GeneratedFile> generated, std::shared_ptr<const Mask> mask)
    : state_(std::make_unique<OverlayState>(real_place(directory, access),
                                            Lower(std::move(rules), std::move(generated), std::move(mask)),
                                            access == Access::read_write)) {}

Overlay::~Overlay() = default;

bool Overlay::untouched() const {
  const std::lock_guard lock(state_->mutex);
  return !touches_stage(state_->lower, state_->tree.root(), AbsolutePath());
}

void Overlay::read_file(const AbsolutePath& path, const Output& output) const {
  std::unique_lock lock(state_->mutex);
  const Node& node = state_->resolver.walk(path);
  if (node.directory) throw system_failure(EISDIR, "cannot read " + path.str());
  if (!node.stat().is_regular()) fail("cannot read {}: it is not a regular file", path.str());
  const Fd file = state_->resolver.open(node);
  if (!file) throw system_failure(ENOENT, "cannot read " + path.str());
  const Fd masked = state_->resolver.masked(node, file.get());
  lock.unlock();
  stream_contents(masked ? masked.get() : file.get(), output);
}

std::string Overlay::checkpoint(std::string_view name) {
  check_mark_name(name);
  OverlayState& state = *state_;
  const std::lock_guard lock(state.mutex);
  const auto& marks = state.journal.marks();
  const auto taken = [&](std::string_view wanted) {
    return std::ranges::find(marks, wanted, &Mark::name) != marks.end();
  };
  if (taken(name)) fail_usage("there is already a checkpoint named '{}': choose another name", name);
  std::string chosen(name);
  for (size_t number = marks.size() + 1; chosen.empty() || taken(chosen); ++number) {
    chosen = std::to_string(number);
  }
  const ContentId frozen_below = state.store.next();
  state.journal.append(Mark{chosen, Time::now().seconds, frozen_below});
  state.store.freeze_below(frozen_below);
  return chosen;
}

std::vector<Checkpoint> Overlay::checkpoints() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<Checkpoint> all;
  for (const Mark& mark : state_->journal.marks()) all.push_back({mark.name, mark.time});
  return all;
}

void Overlay::sync() {
  const std::lock_guard lock(state_->mutex);
  state_->sync();
}

void Overlay::depend_on(const AbsolutePath& file) {
  state_->companions.push_back(file);
}

void Overlay::limit_to(Room room) {
  const std::lock_guard lock(state_->mutex);
  state_->quota.limit_to(std::move(room));
}

std::optional<std::string> Overlay::rewind(std::string_view name) {
  OverlayState& state = *state_;
  const Journal::PlacedMark mark = state.mark(name);
  std::optional<std::string> left;
  if (!state.journal.is_marked()) left = checkpoint("");
  state.journal.return_to(mark);
  state.load();
  // A discard saved them just before, so those that it dropped are saved nowhere.
  if (name != kDiscarded) forget_kept(*this);
  state.sync();
  return left;
}

}  // namespace escrow::fs
