#include "fs/overlay/spans.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <unordered_set>
#include <utility>

#include "fs/overlay/displaced.h"
#include "fs/overlay/state.h"

namespace escrow::fs {
namespace {

using FrameList = std::vector<const Frame*>;

constexpr size_t kLongSpan = 1000;  // in updates

bool begins_with(const FrameList& frames, const FrameList& start) {
  return start.size() <= frames.size() && std::equal(start.begin(), start.end(), frames.begin());
}

// A tree that moves from one state of a journal to the next.
class Cursor {
 public:
  explicit Cursor(const History& history) : history_(history) {}

  void move_to(const FrameList& frames) {
    if (!begins_with(frames, applied_)) {
      tree_ = std::make_shared<Tree>();
      applied_.clear();
    }
    for (const Frame* frame : std::span(frames).subspan(applied_.size())) {
      history_.replay(*frame, [&](const Update& update) { tree_->apply(update); });
      tree_->collect();
    }
    applied_ = frames;
  }

  std::shared_ptr<const Tree> tree() const { return tree_; }

 private:
  const History& history_;
  std::shared_ptr<Tree> tree_ = std::make_shared<Tree>();
  FrameList applied_;
};

// The part of a tree that some updates name, with the directories above it. `other` is the tree at the other
// end of those updates.
class Excerpt {
 public:
  Excerpt(const Tree& tree, const Tree& other) : tree_(tree), other_(other) {}

  void add(const Update& update) {
    for (const Version& version : update.versions) {
      const Node* node = tree_.find(version.id);
      if (node == nullptr) continue;
      add_node(*node);
      const Node* twin = other_.find(version.id);
      if (node->directory && (twin == nullptr || Tree::path_of(*twin) != Tree::path_of(*node)))
        add_beneath(*node);
    }
    for (const EntryRecord& entry : update.entries) {
      if (const Node* directory = tree_.find(entry.directory)) add_name(*directory, entry.name);
    }
    for (const BaseRecord& record : update.bases) paths_.insert(record.path);
  }

  // Where the bases are needed. Both ends need the same.
  const std::set<AbsolutePath>& paths() const { return paths_; }

  std::shared_ptr<const Tree> finish(const Excerpt& other) {
    for (const auto* paths : {&std::as_const(paths_), &other.paths()}) {
      for (const AbsolutePath& path : *paths) {
        if (const Base* base = tree_.base(path)) part_.bases.push_back({path, *base});
      }
    }
    auto part = std::make_shared<Tree>();
    part->apply(part_);
    return part;
  }

 private:
  void add_node(const Node& node) {
    if (!node.staged || node.removed() || !nodes_.insert(node.id).second) return;
    part_.versions.push_back(*node.staged);
    if (node.staged->origin) paths_.insert(*node.staged->origin);
    for (const Link& link : node.links) add_name(*link.parent, link.name);
  }

  void add_name(const Node& directory, const std::string& name) {
    const std::optional<AbsolutePath> above = directory.removed() ? std::nullopt : Tree::path_of(directory);
    if (!above || !names_.emplace(directory.id, name).second) return;
    add_node(directory);
    paths_.insert(*above / name);
    const auto entry = directory.directory->entries.find(name);
    if (entry == directory.directory->entries.end()) return;
    const Node* node = entry->second.node;
    const bool is_gone = node == nullptr || node->removed();
    part_.entries.push_back({directory.id, name, is_gone ? kWhiteout : node->id});
    if (!is_gone) add_node(*node);
  }

  void add_beneath(const Node& directory) {
    if (!walked_.insert(directory.id).second) return;
    for (const auto& [name, entry] : directory.directory->entries) {
      add_name(directory, name);
      if (entry.node != nullptr && entry.node->directory) add_beneath(*entry.node);
    }
  }

  const Tree& tree_;
  const Tree& other_;
  Update part_;
  std::unordered_set<NodeId> nodes_;
  std::unordered_set<NodeId> walked_;
  std::set<std::pair<NodeId, std::string>> names_;
  std::set<AbsolutePath> paths_;
};

}  // namespace

void for_each_span(const Overlay& overlay, const std::vector<Span>& spans,
                   const std::function<void(size_t index, const SpanEnds&)>& visit) {
  std::optional<Journal::Prefix> journal;
  AbsolutePath path;
  const Snapshot present = [&] {
    const LockedState state(overlay);
    if (!state->journal.checkpoints().empty()) journal = state->journal.prefix();
    path = state->journal.path();
    return state->present();
  }();
  if (!journal) return;
  const auto snapshot_of = [&](std::shared_ptr<const Tree> tree) {
    return Snapshot(std::move(tree), present.lower(), present.store());
  };

  const History history(journal->bytes(), path);
  const bool has_displaced =
      std::ranges::any_of(history.commits_after(0), [](const auto& each) { return !each.displaced.empty(); });
  // Null unless a later commit has displaced something that the state has renamed.
  const auto followed = [&](const Tree& tree, const PlacedCheckpoint& checkpoint) {
    const Update update = follow_displaced(tree, history.commits_after(checkpoint.position));
    const auto copy = update.empty() ? nullptr : std::make_shared<Tree>(tree.copy());
    if (copy) copy->apply(update);
    return std::shared_ptr<const Tree>(copy);
  };
  Cursor earlier(history);
  Cursor later(history);
  for (size_t index = 0; index < spans.size(); ++index) {
    const PlacedCheckpoint* from = history.summary().find(spans[index].from);
    const PlacedCheckpoint* to = history.summary().find(spans[index].to);
    if (from == nullptr || to == nullptr) continue;
    const FrameList before = history.updates_at(from->position);
    const FrameList after = history.updates_at(to->position);
    later.move_to(after);
    if (has_displaced) {
      earlier.move_to(before);
      const auto first = followed(*earlier.tree(), *from);
      const auto second = followed(*later.tree(), *to);
      if (first || second) {
        const Snapshot end = snapshot_of(second ? second : later.tree());
        visit(index, {snapshot_of(first ? first : earlier.tree()), end, end});
        continue;
      }
    }
    const Snapshot whole = snapshot_of(later.tree());
    if (after == before) {
      const Snapshot nothing = snapshot_of(std::make_shared<Tree>());
      visit(index, {nothing, nothing, whole});
      continue;
    }
    earlier.move_to(before);
    // A commit or a rewind in between has replaced the state, or an excerpt would cost more than the whole.
    if (!begins_with(after, before) ||
        after.size() - before.size() > std::max(kLongSpan, later.tree()->size())) {
      visit(index, {snapshot_of(earlier.tree()), whole, whole});
      continue;
    }
    Excerpt first(*earlier.tree(), *later.tree());
    Excerpt second(*later.tree(), *earlier.tree());
    for (const Frame* frame : std::span(after).subspan(before.size())) {
      history.replay(*frame, [&](const Update& update) {
        first.add(update);
        second.add(update);
      });
    }
    visit(index, {snapshot_of(first.finish(second)), snapshot_of(second.finish(first)), whole});
  }
}

}  // namespace escrow::fs
