#include "fs/overlay/overlay.h"

#include <algorithm>
#include <chrono>

#include "base/at_exit.h"
#include "base/diagnostics.h"
#include "base/error.h"
#include "base/file.h"
#include "fs/overlay/adoption.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/state.h"
#include "fs/overlay/steps.h"
#include "fs/overlay/writer.h"

namespace escrow::fs {
namespace {

constexpr size_t kLongestCheckpointName = 64;
constexpr std::chrono::milliseconds kClosingTime(50);

void check_checkpoint_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (name.size() > kLongestCheckpointName || name.starts_with('-') || !std::ranges::all_of(name, allowed)) {
    fail_usage("'{}' cannot name a checkpoint: use up to {} letters, digits, dots, dashes and underscores",
               name, kLongestCheckpointName);
  }
  if (parse_turn_name(name))
    fail_usage("'{}' cannot name a checkpoint: escrow gives such names to turns and steps", name);
  if (name == kDiscarded)
    fail_usage("'{}' cannot name a checkpoint: a discard leaves one of that name", name);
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

std::unique_ptr<OverlayState> open_state(const AbsolutePath& place, Lower lower, Overlay::Access access,
                                         Mutex& mutex, const std::optional<Lender>& lender) {
  const ContentId first = lender ? lender->pause(true) : kNoContent;
  const AtExit resume([&] {
    if (lender) lender->resume(Rewrite::replace);
  });
  auto state = std::make_unique<OverlayState>(place, std::move(lower), access == Overlay::Access::read_write,
                                              mutex, lender);
  state->store.reserve_below(first);
  state->store.freeze_below(first);
  return state;
}

void hold_contents(OverlayState& state, const std::shared_ptr<const Tree>& snapshot) {
  state.store.freeze_below(state.store.next());
  std::erase_if(state.snapshots, [](const auto& each) { return each.expired(); });
  state.snapshots.push_back(snapshot);
}

// The kernel tells of a closed file a moment after `close` has returned.
void await_closing_files(OverlayState& state) REQUIRES(state.mutex) {
  using Clock = std::chrono::steady_clock;
  std::vector<NodeId> open;
  for (const auto& [id, node] : state.tree.nodes()) {
    const std::optional<AbsolutePath> path = node->kernel.writers > 0 ? Tree::path_of(*node) : std::nullopt;
    if (path && state.lower.class_of(*path, false) == rules::FileClass::stage) open.push_back(id);
  }
  for (const auto deadline = Clock::now() + kClosingTime; !open.empty() && Clock::now() < deadline;) {
    state.copied.wait_until(state.mutex, Clock::now() + std::chrono::milliseconds(1));
    std::erase_if(open, [&](NodeId id) {
      const Node* node = state.tree.find(id);
      return node == nullptr || node->kernel.writers == 0;
    });
  }
}

// The borrower may share them with a fork, which outlasts this run.
void share_contents_below(OverlayState& state, ContentId first) {
  state.store.freeze_below(first);
  try {
    state.journal.append(freeze_frame(first));
  } catch (const Error& error) {
    diagnose("the session cannot be forked now: {}", error.what());
  }
}

// Writes make no records, so the journal lags behind the files that are open.
void record_open_files(OverlayState& state) {
  Update update;
  for (const auto& [id, node] : state.tree.nodes()) {
    if (node->content() == kNoContent || node->removed() || !node->kernel.file) continue;
    if (!node->staged->writing && node->kernel.writers == 0) continue;
    Version& version = update.versions.emplace_back(*node->staged);
    version.stat.size = stat_of(node->kernel.file->get()).size;
    version.writing = node->kernel.writers > 0;
  }
  try {
    if (!update.empty()) state.record(update);
  } catch (const Error& error) {
    diagnose("open files' sizes and times will come from their contents: {}", error.what());
  }
}

}  // namespace

Overlay::Overlay(const AbsolutePath& directory, rules::FileRules rules, Access access,
                 std::vector<GeneratedFile> generated, std::shared_ptr<const Mask> mask,
                 const std::optional<Lender>& lender)
    : state_(open_state(real_place(directory, access),
                        Lower(std::move(rules), std::move(generated), std::move(mask)), access, mutex_,
                        lender)) {}

Overlay::~Overlay() = default;

bool Overlay::untouched() const {
  const MutexLock lock(mutex_);
  return !touches_stage(state_->lower, state_->tree.root(), AbsolutePath());
}

Snapshot Overlay::snapshot() const {
  const MutexLock lock(mutex_);
  if (state_->writable) {
    if (state_->mount) record_open_files(*state_);
    auto tree = std::make_shared<const Tree>(state_->is_served ? state_->tree.copy() : state_->tree.share());
    if (state_->mount) hold_contents(*state_, tree);
    return {std::move(tree), state_->lower, state_->store};
  }
  // A reader's tree never changes, so it needs no copy.
  return {std::shared_ptr<const Tree>(std::shared_ptr<const Tree>(), &state_->tree), state_->lower,
          state_->store, [&journal = state_->journal] { return journal.is_outdated(); }};
}

Snapshot Overlay::snapshot(std::string_view checkpoint) const {
  const MutexLock lock(mutex_);
  auto tree = std::make_shared<const Tree>(state_->tree_at(state_->checkpoint(checkpoint)));
  if (state_->mount) hold_contents(*state_, tree);
  return {std::move(tree), state_->lower, state_->store};
}

void Overlay::read_file(const AbsolutePath& path, const Output& output) const {
  const Snapshot now = snapshot();
  Tree tree = now.tree().copy();  // a lookup caches what it finds
  const Snapshot copy({std::shared_ptr<const Tree>(), &tree}, now.lower(), now.store());
  const auto unstage = [&](const Node& directory, std::string_view name) {
    const std::optional<Update> update = find_restored(copy, directory, name);
    if (update) tree.apply(*update);
    return update.has_value();
  };
  Resolver resolver(
      tree, now.lower(), now.store(), [&](const Update& update) { tree.apply(update); }, unstage);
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
  OverlayWriter writer(*this);
  writer.pause();
  const MutexLock lock(mutex_);
  return state_->add_checkpoint({.name = std::string(name)});
}

void Overlay::delete_checkpoint(std::string_view name) {
  OverlayWriter writer(*this);
  writer.pause();
  const MutexLock lock(mutex_);
  state_->journal.append(forget_frame(state_->checkpoint(name).name));
  // Or a power cut could bring the checkpoint back, without the contents that are removed next.
  state_->journal.sync();
}

std::vector<Checkpoint> Overlay::checkpoints() const {
  const MutexLock lock(mutex_);
  std::vector<Checkpoint> all;
  for (const CheckpointRecord& checkpoint : state_->journal.checkpoints())
    all.push_back(
        {checkpoint.name, checkpoint.time.seconds, checkpoint.time.nanoseconds, checkpoint.automatic});
  return all;
}

void Overlay::sync() {
  OverlayWriter writer(*this);
  writer.pause();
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

bool Overlay::is_borrowed() const {
  const MutexLock lock(mutex_);
  return state_->lender.has_value();
}

void Overlay::lend(bool freeze, const std::function<Rewrite(ContentId first)>& meanwhile) {
  std::vector<Invalidation> stale;
  std::function<void(const std::vector<Invalidation>&)> invalidate;
  {
    const MutexLock lock(mutex_);
    OverlayState& state = *state_;
    state.mutex.assert_held();
    invalidate = state.mount.value().invalidate;
    if (freeze) await_closing_files(state);
    if (!freeze) name_open_files(state);
    record_open_files(state);
    remove_tree(host_edits_path(state.directory));  // an earlier server may have died before it took them
    const ContentId first = state.store.lend_numbers();
    if (freeze) share_contents_below(state, first);
    const Rewrite rewrite = meanwhile(first);
    state.journal.follow_provisional();
    state.copied.notify_all();
    if (!state.journal.is_outdated()) return;

    if (state.mount->catch_up) state.mount->catch_up();
    state.renumbered = true;
    ++state.adoptions;
    adopt(state, state.read_journal(), rewrite, take_host_edits(state.directory).all);
    try {
      state.git_pins.resume();
    } catch (const Error& error) {
      diagnose("git's state is not pinned yet: {}", error.what());
    }
    state.collect();
    stale = std::exchange(state.invalidations, {});
  }
  invalidate(stale);
}

}  // namespace escrow::fs
