#include "fs/overlay/git_pins.h"

#include <fcntl.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "base/error.h"
#include "fs/git/index.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/draft.h"

namespace escrow::fs {
namespace {

// A change in the same tick of the disk's clock as the last would leave a directory's version as it is.
constexpr int64_t kTickNanoseconds = 20'000'000;

// Git changes its files by renaming, so a directory's version covers those in it. 0 if it is too young.
uint64_t settled_version(const AbsolutePath& directory) {
  const Stat stat = stat_at(AT_FDCWD, directory.c_str()).value_or(Stat());
  const Time now = Time::now();
  const int64_t age = (now.seconds - stat.changed.seconds) * 1'000'000'000 + now.nanoseconds -
                      int64_t{stat.changed.nanoseconds};
  return age < kTickNanoseconds ? 0 : stat.version();
}

bool is_busy_on_host(const AbsolutePath& git_directory) {
  return host::try_stat(git_directory / "index.lock").has_value();
}

std::optional<AbsolutePath> work_tree_of(const Base& pin) {
  return pin.target.empty() ? std::nullopt : std::optional(AbsolutePath(pin.target));
}

// The staged git directory, unless the command has removed or replaced it.
const Node* find_in_place(const Tree& tree, const AbsolutePath& git_directory) {
  const Node* node = tree.find_staged(git_directory);
  return node != nullptr && node->directory && node->staged->origin == git_directory ? node : nullptr;
}

// Whether `test` holds for any staged entry of git's state that is no directory.
bool any_state(const Node& directory, const AbsolutePath& path, const AbsolutePath& top,
               const std::function<bool(const Entry&, const AbsolutePath&)>& test) {
  return std::ranges::any_of(directory.directory->entries, [&](const auto& named) {
    const auto& [name, entry] = named;
    const AbsolutePath below = path / name;
    if (!entry.staged || !is_on_way_to_git_state(below, top)) return false;
    return entry.node != nullptr && entry.node->directory ? any_state(*entry.node, below, top, test)
                                                          : test(entry, below);
  });
}

// Whether the view has the host's entry at `name` beneath a staged directory, or at least its bytes.
bool shows_host(const Node* node, std::string_view name, AbsolutePath path) {
  while (!name.empty() && node->directory) {
    const std::string_view first = name.substr(0, name.find('/'));
    const auto entry = node->directory->entries.find(first);
    if (entry == node->directory->entries.end() || !entry->second.staged) return node->staged->origin == path;
    node = entry->second.node;
    if (node == nullptr) return false;
    path = path / first;
    name.remove_prefix(std::min(first.size() + 1, name.size()));
  }
  return name.empty() && node->content() == kNoContent && node->staged->origin == path;
}

}  // namespace

void GitPins::resume() {
  examined_.clear();
  due_.clear();
  sightings_.clear();
  followed_ = refused_ = 0;
  const Tree& tree = state_.tree;
  const std::set<AbsolutePath> earlier = tree.pins();
  Update staged;
  for (const auto& [path, base] : tree.bases()) {
    if (base.stat.is_directory()) staged.bases.push_back({path, base});
  }
  after_change(staged);

  // What the person's git had when these changes began is no longer known.
  mark_new_pins(earlier, [&](const AbsolutePath& directory) {
    const Node* index = tree.find_staged(directory / "index");
    const Time switched = host::try_stat(directory / "HEAD").value_or(Stat()).changed;
    return holds_older_file(directory) ||
           (index != nullptr && index->stat().changed < switched && has_own_changes(directory));
  });
}

void GitPins::mark_new_pins(const std::set<AbsolutePath>& earlier,
                            const std::function<bool(const AbsolutePath&)>& is_mixed) {
  Update update;
  for (const AbsolutePath& directory : state_.tree.pins()) {
    if (earlier.contains(directory) || !is_mixed(directory)) continue;
    update.bases.push_back({directory, *state_.tree.base(directory)});
    update.bases.back().base->mixed = true;
  }
  if (!update.bases.empty()) state_.record(update);
}

void GitPins::before_change(Update& update) {
  pin_due();
  ++changes_;
  for (const AbsolutePath& directory : state_.tree.pins()) {
    Base pin = *state_.tree.base(directory);
    if (pin.mixed || pin.target.empty()) continue;
    pin.mixed = (is_behind(directory) && takes_from_work_tree(update, directory)) ||
                overwrites_commit(update, directory);
    if (!pin.mixed) continue;
    update.bases.push_back({directory, std::move(pin)});
    followed_ = 0;
  }
}

void GitPins::after_change(const Update& update) noexcept {
  try {
    for (const auto& [path, base] : update.bases) {
      if (base && base->stat.is_directory() && state_.lower.class_of(path, true) == rules::FileClass::stage &&
          examined_.insert(path).second) {
        due_.insert(path);
      }
    }
    if (due_.empty()) return;
    // The change may be in a git directory that lies outside its work tree.
    for (const auto& [path, root] : state_.lower.rules().roots()) {
      if (root.placement.kind == rules::FileClass::stage && examined_.emplace(path).second)
        due_.emplace(path);
    }
    const std::set<AbsolutePath> earlier = state_.tree.pins();
    // A repository that the person made after the command had begun to change its work tree.
    bool is_late = false;
    for (const AbsolutePath& directory : std::set(due_)) {
      if (directory.name() == ".git" && !earlier.contains(directory))
        is_late = due_.insert(directory.parent()).second || is_late;
    }
    pin_due();
    mark_new_pins(earlier, [&](const AbsolutePath& directory) {
      return is_busy_on_host(directory) || overwrites_commit(update, directory) ||
             (is_late && holds_older_file(directory));
    });
  } catch (const std::exception& error) {
    diagnose("git's state is not pinned yet: {}", error.what());
  }
}

void GitPins::pin_due() {
  for (; !due_.empty(); due_.erase(due_.begin())) {
    const AbsolutePath& directory = *due_.begin();
    const bool in_git = std::ranges::any_of(state_.tree.pins(), [&](const AbsolutePath& pinned) {
      return pinned != directory && pinned.contains(directory);
    });
    if (const std::optional<AbsolutePath> git = git_directory_at(directory)) {
      pin(*git, directory);
    } else if (in_git && directory.name() != "logs" && host::try_stat(directory / "HEAD")) {
      if (const auto work_tree = work_tree_named_by(directory)) pin(directory, work_tree);
    }
  }
}

void GitPins::pin(const AbsolutePath& git_directory, const std::optional<AbsolutePath>& work_tree) {
  const auto is_staged = [&](const AbsolutePath& path) {
    return state_.lower.class_of(path, true) == rules::FileClass::stage;
  };
  if (!is_staged(git_directory)) return;
  const AbsolutePath common = common_directory_of(git_directory);
  if (common != git_directory && !state_.tree.pins().contains(common)) pin(common, std::nullopt);

  Node* node = &state_.tree.root();
  for (const std::string_view name : git_directory.components()) {
    node = state_.resolver.child(*node, name).node;
    if (node == nullptr || !node->directory) return;
  }
  if (Tree::origin_of(*node) != git_directory) return;  // the command has replaced it

  Draft draft(state_);
  draft.stage(*node);
  if (!state_.tree.pins().contains(git_directory)) copy_state(draft, *node, git_directory, git_directory);
  Base* const base = draft.base(git_directory);
  if (base == nullptr) return;
  const std::string target = work_tree && is_staged(*work_tree) ? work_tree->str() : base->target;
  if (base->pinned && base->target == target) return;
  base->pinned = true;
  base->target = target;
  draft.record_quietly();

  // A handle that is open must not write to the host's file, nor a later one through it.
  any_state(*node, git_directory, git_directory, [&](const Entry& entry, const AbsolutePath&) {
    if (entry.node != nullptr && entry.node->kernel.file && entry.node->content() != kNoContent)
      entry.node->kernel.file =
          std::make_shared<const Fd>(state_.store.open_for_writing(entry.node->content()));
    return false;
  });
}

// Stages the files that still show from the host.
void GitPins::copy_state(Draft& draft, Node& directory, const AbsolutePath& path, const AbsolutePath& top) {
  state_.invalidations.push_back({directory.id, ""});
  for (const std::string& name : state_.resolver.candidates(directory)) {
    const AbsolutePath below = path / name;
    if (!is_on_way_to_git_state(below, top)) continue;
    Node* const node = state_.resolver.child(directory, name).node;
    if (node == nullptr || Tree::origin_of(*node) != below || node->content() != kNoContent) continue;
    if (node->kernel.lookups == 0 || name.ends_with(".lock"))
      state_.invalidations.push_back({directory.id, name});
    if (name.ends_with(".lock")) continue;
    if (node->directory) {
      draft.stage(*node);
      copy_state(draft, *node, below, top);
    } else if (const Fd file = node->stat().is_regular() ? state_.lower.open_shown(below) : Fd()) {
      Version& version = draft.stage(*node);
      Base& base = *draft.base(below);
      draft.adopt(version.content = ahead_.take_copy(state_, below, file.get()));
      draft.adopt(base.content = ahead_.take_copy(state_, below, file.get()));
      version.stat.size = stat_of(file.get()).size;
      version.stat.links = 1;
      version.shared = false;
    } else if (node->stat().is_symlink()) {
      draft.stage(*node);
    }
  }
}

void GitPins::follow(Files& files) {
  const uint64_t version = host_version();
  if (version != 0 && (version == followed_ || version + changes_ == refused_)) return;
  if (!find_outdated()) {
    followed_ = version;
    return;
  }
  const uint64_t attempt = version + changes_;
  unstage_all_restored(state_);  // or they would count as older than the person's
  GitAhead ahead(state_, files);
  ahead.read_indexes();
  const bool is_worth_copying = may_follow();
  if (is_worth_copying) ahead.copy(std::set(state_.tree.pins()));

  // Other requests have been served meanwhile.
  refused_ = attempt;
  if (!is_worth_copying || !may_follow()) return;
  if (std::optional<Update> outdated = find_outdated()) pin_anew(std::move(*outdated));
  followed_ = version;
}

// The update that unstages what the host has changed. Nothing if the pins are up to date.
std::optional<Update> GitPins::find_outdated() const {
  Update update;
  bool outdated = false;
  for (const AbsolutePath& directory : state_.tree.pins()) {
    const Node* node = find_in_place(state_.tree, directory);
    outdated = node == nullptr || release_outdated(*node, directory, directory, update) || outdated ||
               state_.tree.base(directory)->mixed;
  }
  return outdated ? std::optional(std::move(update)) : std::nullopt;
}

bool GitPins::may_follow() const {
  const auto is_in_use = [&](const AbsolutePath& directory) {
    return find_in_place(state_.tree, directory) == nullptr || is_busy_on_host(directory) ||
           has_own_changes(directory);
  };
  const std::set<AbsolutePath>& pins = state_.tree.pins();
  return std::ranges::none_of(pins, is_in_use) &&
         std::ranges::none_of(pins, [&](const AbsolutePath& each) { return holds_older_file(each); });
}

void GitPins::pin_anew(Update update) {
  const Tree& tree = state_.tree;
  std::vector<ContentId> unused;
  unused.reserve(update.bases.size());
  for (const auto& [path, base] : update.bases) unused.push_back(tree.base(path)->content);
  for (const auto& [parent, name, node] : update.entries) state_.invalidations.push_back({parent, name});
  std::map<AbsolutePath, std::optional<AbsolutePath>> work_trees;
  for (const AbsolutePath& directory : tree.pins()) {
    work_trees[directory] = work_tree_of(*tree.base(directory));
    due_.insert(work_trees[directory].value_or(directory));  // should a pin fail
    update.bases.push_back({directory, Base{.stat = tree.base(directory)->stat}});
  }
  state_.record(update);
  for (const ContentId id : unused) state_.release(id);
  sightings_.clear();
  for (const auto& [directory, work_tree] : work_trees) pin(directory, work_tree);
  pin_due();
}

// Adds to `update` what unstages the entries that the host has changed. Whether it has changed or added any.
bool GitPins::release_outdated(const Node& directory, const AbsolutePath& path, const AbsolutePath& top,
                               Update& update) const {
  const auto& entries = directory.directory->entries;
  bool outdated = std::ranges::any_of(host::list(path), [&](const host::Name& each) {
    const auto entry = entries.find(each.name);
    return is_on_way_to_git_state(path / each.name, top) && (entry == entries.end() || !entry->second.staged);
  });
  for (const auto& [name, entry] : entries) {
    const AbsolutePath below = path / name;
    if (!entry.staged || entry.node == nullptr || !is_on_way_to_git_state(below, top)) continue;
    const bool is_directory = entry.node->directory != nullptr;
    if (is_directory) outdated = release_outdated(*entry.node, below, top, update) || outdated;
    const Base* base = state_.tree.base(below);
    const std::optional<Stat> now = host::try_stat(below);
    const bool holds = is_directory ? now && now->is_directory() && entry.node->staged->origin == below
                                    : now && base != nullptr && now->same_version(base->stat);
    if (holds || !state_.tree.is_pinned(below)) continue;
    update.versions.emplace_back(*entry.node->staged).stat.links = 0;
    update.entries.push_back({directory.id, name, std::nullopt});
    if (base != nullptr) update.bases.push_back({below, std::nullopt});
    outdated = true;
  }
  return outdated;
}

bool GitPins::has_own_changes(const AbsolutePath& git_directory) const {
  return any_state(*state_.tree.find_staged(git_directory), git_directory, git_directory,
                   [&](const Entry& entry, const AbsolutePath& path) { return is_changed(entry, path); });
}

// A lock counts, so that no git command of the session's has its state replaced under it.
bool GitPins::is_changed(const Entry& entry, const AbsolutePath& path) const {
  const Base* base = state_.tree.base(path);
  if (entry.node == nullptr || base == nullptr) return base == nullptr || !base->stat.is_directory();
  if (entry.node->stat().same_version(base->stat)) return false;
  const Fd before = state_.store.open(base->content);
  const Fd after = state_.store.open(entry.node->content());
  return !before || !after || !ahead_.are_equivalent(path, before.get(), after.get());
}

// Whether the person has changed a tracked file since the command took it, or has added another version of it
// to their index: the command may have dropped that version's edits while they were uncommitted.
bool GitPins::holds_older_file(const AbsolutePath& git_directory) const {
  const std::optional<AbsolutePath> work_tree = work_tree_of(*state_.tree.base(git_directory));
  const Node* const top = work_tree ? state_.tree.find_staged(*work_tree) : nullptr;
  if (top == nullptr) return false;
  const auto is_older = [&](const GitIndexEntry& tracked, bool is_newly_added) {
    const AbsolutePath path = work_tree->resolve(tracked.path);
    const Base* base = state_.tree.base(path);
    const std::optional<Stat> now = host::try_stat(path);
    // What a sparse index leaves out is not known by name.
    if (S_ISDIR(tracked.mode)) return now && state_.tree.find_staged(path) != nullptr;
    if (base == nullptr
            ? !now
            : now && !is_newly_added && !base->unread && state_.present().host_has(*base, path, *now))
      return false;
    // Unless both sides have come to the same.
    const Node* const node = state_.tree.find_staged(path);
    if (node == nullptr || !now) return node != nullptr || now.has_value();
    const Fd ours = state_.store.open(node->content());
    const Fd theirs = state_.lower.open_shown(path);
    return !ours || !theirs || !same_contents(ours.get(), theirs.get());
  };
  const AbsolutePath index = git_directory / "index";
  const Base* base = state_.tree.base(index);
  const Fd file = base != nullptr ? state_.store.open(base->content) : Fd();
  const auto entries_of = [&](const Fd& each) {
    return each ? ahead_.index_of(index, each.get())
                : std::make_shared<const GitAhead::Index::element_type>(std::in_place);
  };
  const Fd hosts = host::try_open_regular(index);
  if (!hosts && host::try_stat(index)) return true;
  const GitAhead::Index present = entries_of(hosts);
  const GitAhead::Index earlier = entries_of(file);
  if (!*present || !*earlier) return true;
  const std::vector<GitIndexEntry>& pinned = **earlier;
  const auto is_newly_added = [&](const GitIndexEntry& tracked) {
    const auto known = std::ranges::lower_bound(pinned, tracked.path, {}, &GitIndexEntry::path);
    return known == pinned.end() || known->path != tracked.path || known->object != tracked.object;
  };
  const auto is_covered = [&](const GitIndexEntry& tracked) {
    return S_ISDIR(tracked.mode) || !shows_host(top, tracked.path, *work_tree);
  };
  const auto is_older_there = [&](const auto& each) {
    return is_covered(each) && is_older(each, file && is_newly_added(each));
  };
  return std::ranges::any_of(**present, is_older_there) || std::ranges::any_of(pinned, [&](const auto& each) {
           return is_covered(each) && is_older(each, false);
         });
}

// Whether the person's files are those of another commit than the pinned one, or may be changing to such.
bool GitPins::is_behind(const AbsolutePath& git_directory) {
  Sighting& seen = sightings_[git_directory];
  const uint64_t version = settled_version(git_directory);
  if (version == 0 || version != seen.version) {
    seen = {version, is_busy_on_host(git_directory) || pinned_head(state_.present(), git_directory).commit !=
                                                           host_head(git_directory).commit};
  }
  return seen.behind;
}

// Whether a change can bring the files as they are now into the session: by taking one as its base, or into
// git. Not so `git status`, which rewrites the index with what it had.
bool GitPins::takes_from_work_tree(const Update& update, const AbsolutePath& git_directory) const {
  const AbsolutePath work_tree(state_.tree.base(git_directory)->target);
  const AbsolutePath common = common_directory_of(git_directory);
  const auto counts = [&](const AbsolutePath& path) {
    if (common.contains(path)) return (common / "objects").contains(path);
    return work_tree.contains(path);
  };
  const auto stages_other = [&](const AbsolutePath& index, std::optional<NodeId> id) {
    const Node* old = state_.tree.find_staged(index);
    const Node* fresh = state_.tree.find(id.value_or(kNoNode));
    const Fd before = state_.store.open(old != nullptr ? old->content() : kNoContent);
    const Fd after = state_.store.open(fresh != nullptr ? fresh->content() : kNoContent);
    return !before || !after || !equivalent_contents(index, before.get(), after.get());
  };
  return std::ranges::any_of(update.bases, counts, &BaseRecord::path) ||
         std::ranges::any_of(update.entries, [&](const EntryRecord& entry) {
           const Node* parent = state_.tree.find(entry.directory);
           const std::optional<AbsolutePath> above =
               parent != nullptr ? Tree::path_of(*parent) : std::nullopt;
           if (!above) return false;
           const AbsolutePath path = *above / entry.name;
           return path == git_directory / "index" ? stages_other(path, entry.node) : counts(path);
         });
}

// Whether a change overwrites a file unseen, where the pin has taken up a commit of the person's in this run.
bool GitPins::overwrites_commit(const Update& update, const AbsolutePath& git_directory) const {
  const std::optional<AbsolutePath> work_tree = work_tree_of(*state_.tree.base(git_directory));
  if (!work_tree || std::ranges::none_of(update.bases, [&](const BaseRecord& record) {
        return record.base && record.base->unread && work_tree->contains(record.path);
      })) {
    return false;
  }
  bool is_recent = false;
  head_of(git_directory, [&](const AbsolutePath& path) {
    Fd file = host::try_open_regular(path);
    is_recent = is_recent || (file && stat_of(file.get()).changed >= started_);
    return file;
  });
  return is_recent;
}

// A digest of all directories that hold pinned files. 0 if one may have changed unnoticed.
uint64_t GitPins::host_version() const {
  uint64_t digest = 1;
  const auto add = [&](const AbsolutePath& directory) {
    const uint64_t version = settled_version(directory);
    digest = version == 0 || digest == 0 ? 0 : (digest * 31 + version) | 1;
  };
  for (const AbsolutePath& directory : state_.tree.pins()) {
    add(directory);
    for (const auto& [path, base] : beneath(state_.tree.bases(), directory)) {
      if (base.stat.is_directory() && state_.tree.is_pinned(path)) add(path);
    }
  }
  return digest;
}

}  // namespace escrow::fs
