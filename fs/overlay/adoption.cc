#include "fs/overlay/adoption.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/diagnostics.h"
#include "base/error.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/state.h"

namespace escrow::fs {
namespace {

class Adoption {
 public:
  Adoption(OverlayState& state, Tree next, Rewrite rewrite)
      : state_(state), tree_(state.tree), next_(std::move(next)), rewrite_(rewrite) {}

  void run() && {
    pair(tree_.root(), next_.root(), true);
    match_entries(tree_.root(), next_.root(), AbsolutePath());
    const Update update = renumbered();
    find_other_affected(update);
    if (rewrite_ == Rewrite::in_place) update_reads();

    unlink_affected(update);
    tree_.apply(update);
    for (const auto& [directory, name, node] : kept_names_) {
      if (!directory->directory->entries.contains(name)) tree_.cache(*directory, name, *node);
    }
    for (auto& [id, pairing] : pairings_) refresh_kernel_state(pairing);
    state_.aliases.update(aliases_);
    for (Node* directory : rewatched_) state_.mount->rewatch(*directory);
  }

 private:
  // A node of the mounted tree, and its successor in `next_`.
  struct Pairing {
    Node* node = nullptr;
    const Node* successor = nullptr;
    bool same_bytes = false;
    Stat shown_before;
    ContentId content_before = kNoContent;
  };

  struct Name {
    Node* directory = nullptr;
    std::string name;
    Node* node = nullptr;
  };

  // Visits only what is staged in either tree, and what is cached beneath a directory whose origin changes.
  void match_entries(Node& directory, Node& successor, const AbsolutePath& path) {
    const bool same_origin = Tree::origin_of(directory) == Tree::origin_of(successor);
    const auto is_pinned_anew = [&](const AbsolutePath& each) {
      return tree_.is_pinned(each) != next_.is_pinned(each);
    };
    if (!same_origin || is_pinned_anew(path) || is_pinned_anew(path / "HEAD"))
      rewatched_.push_back(&directory);

    std::set<std::string, std::less<>> staged_next;
    for (const auto& [name, entry] : successor.directory->entries) {
      if (entry.staged) staged_next.insert(name);
    }
    for (const std::string& name : staged_next) {
      if (!directory.directory->entries.contains(name)) invalidate_name(directory, name);
    }
    for (const auto& [name, entry] : directory.directory->entries) {
      const AbsolutePath below = path / name;
      if (same_origin && !entry.staged && !staged_next.contains(name) && !is_pinned_anew(below)) continue;
      cleared_.push_back({&directory, name});
      Node* const heir = look_up(successor, name);
      if (entry.node == nullptr && heir == nullptr) continue;
      if (entry.node != nullptr) affected_.insert(entry.node);
      if (entry.node != nullptr && heir != nullptr && try_pair(*entry.node, *heir)) {
        kept_names_.push_back({&directory, name, entry.node});
        if (heir->directory) match_entries(*entry.node, *heir, below);
      } else {
        invalidate_name(directory, name);
        if (entry.node != nullptr) affect_all_beneath(*entry.node);
      }
    }
  }

  Node* look_up(Node& directory, std::string_view name) {
    try {
      return resolver_.child(directory, name).node;
    } catch (const Error&) {
      return nullptr;  // the command's own lookup will meet the error
    }
  }

  bool try_pair(Node& node, const Node& heir) {
    // With hard links, the first name decides.
    if (const auto known = numbers_.find(heir.id); known != numbers_.end()) return known->second == node.id;
    if (pairings_.contains(node.id) || node.stat().type() != heir.stat().type()) return false;
    const bool same = has_same_bytes(node, heir);
    // A program that is running must not have its pages changed.
    const bool rewritable = rewrite_ == Rewrite::in_place && node.stat().is_regular() &&
                            !(node.kernel.file && is_binary_file(node.kernel.file->get()));
    if (same || rewritable) pair(node, heir, same);
    return same || rewritable;
  }

  void pair(Node& node, const Node& heir, bool same_bytes) {
    numbers_[heir.id] = node.id;
    pairings_[node.id] = {&node, &heir, same_bytes, state_.aliases.shown(node.id, node.stat()),
                          node.content()};
  }

  bool has_same_bytes(const Node& node, const Node& heir) {
    try {
      if (node.stat().is_symlink()) {
        return node.staged ? node.staged->target == resolver_.target_of(heir)
                           : node.seen.same_file(heir.stat());
      }
      if (!node.stat().is_regular()) return true;
      if (node.content() == kNoContent) {
        // Its bytes were the host's and may be gone by now. A committed rename keeps the inode.
        return heir.content() == kNoContent && node.stat().same_file(heir.stat());
      }
      if (node.content() == heir.content()) return true;
      const Fd old = state_.store.open(node.content());
      const Fd fresh = resolver_.open(heir);
      const Fd masked = fresh ? resolver_.masked(heir, fresh.get()) : Fd();
      return old && fresh && same_contents(old.get(), masked ? masked.get() : fresh.get());
    } catch (const Error&) {
      return false;
    }
  }

  void affect_all_beneath(const Node& directory) {
    if (!directory.directory) return;
    for (const auto& [name, entry] : directory.directory->entries) {
      if (entry.node != nullptr && affected_.insert(entry.node).second) affect_all_beneath(*entry.node);
    }
  }

  // The state of `next_` in the mounted tree's numbers, as an update that also drops the old bases.
  Update renumbered() {
    const auto translate = [&](NodeId& id) {
      const auto [known, is_new] = numbers_.try_emplace(id);
      id = is_new ? known->second = tree_.new_id() : known->second;
    };
    Update update = next_.as_update();
    for (Version& version : update.versions) {
      translate(version.id);
      if (version.stat.device == 0 && version.id != kRootNode) version.stat.inode = number_of(version.id);
    }
    for (EntryRecord& entry : update.entries) {
      translate(entry.directory);
      if (*entry.node != kWhiteout) translate(*entry.node);
    }
    for (const auto& [path, base] : tree_.bases()) {
      if (next_.base(path) == nullptr) update.bases.push_back({path, std::nullopt});
    }
    return update;
  }

  // Staged nodes with no name, and other names of the hard links that are staged from now on.
  void find_other_affected(const Update& update) {
    for (const auto& [id, node] : tree_.nodes()) {
      if (node->staged && !node->removed() && id != kRootNode) affected_.insert(node.get());
    }
    for (const Version& version : update.versions) {
      if (!version.shared) continue;
      for (Node* node : tree_.sharing(version.stat)) affected_.insert(node);
    }
  }

  // Leaves the affected nodes with no name: paired ones unstaged, and the others as unlinked files.
  void unlink_affected(const Update& update) {
    std::unordered_set<ContentId> in_use;
    for_each_content(update, [&](ContentId id) { in_use.insert(id); });
    std::set<std::pair<const Node*, std::string_view>> kept;
    for (const Name& each : kept_names_) kept.emplace(each.directory, each.name);

    for (Node* node : affected_) {
      while (!node->links.empty()) {
        const Link link = node->links.back();
        if (!kept.contains({link.parent, link.name})) invalidate_name(*link.parent, link.name);
        tree_.uncache(*link.parent, link.name);
      }
      if (const auto pairing = pairings_.find(node->id); pairing != pairings_.end()) {
        tree_.unstage(*node, pairing->second.successor->stat());
        continue;
      }
      node->kernel.replaced = true;
      tree_.suspect(*node);
      if (!node->staged) continue;
      node->staged->stat.links = 0;
      node->staged->origin.reset();
      if (in_use.contains(node->content())) state_.store.freeze_below(node->content() + 1);
    }
    for (const Name& each : cleared_) tree_.uncache(*each.directory, each.name);
  }

  void refresh_kernel_state(const Pairing& pairing) {
    Node& node = *pairing.node;
    if (node.id == kRootNode) return;
    const bool same_source = node.content() != kNoContent && node.content() == pairing.content_before;
    Aliases::Alias alias{node.staged ? node.id : kNoNode, node.stat(), pairing.shown_before};
    try {
      if (!same_source && node.stat().is_regular()) switch_bytes(node);
      if (node.content() == kNoContent) alias.real = state_.resolver.describe(node);
    } catch (const Error& error) {
      diagnose("a file keeps its old bytes until it is opened again: {}", error.what());
    }
    if (!pairing.same_bytes)
      std::tie(alias.shown.modified, alias.shown.changed) = std::tie(alias.real.modified, alias.real.changed);
    aliases_.push_back(alias);
    if (state_.mount->changing && (!pairing.same_bytes || alias.real.mode != alias.shown.mode)) {
      for (const Link& link : node.links) state_.mount->changing(*link.parent, link.name);
    }
    if (same_source && alias.real.mode == alias.shown.mode && alias.real.links == alias.shown.links) return;
    node.kernel.name_cached = false;
    if (node.kernel.lookups > 0) state_.invalidations.push_back({node.id, ""});
  }

  void switch_bytes(Node& node) {
    node.kernel.cached_version = 0;
    node.kernel.rewritten = true;
    if (!node.kernel.file) return;
    Fd file = node.content() != kNoContent ? state_.store.open_for_writing(node.content())
                                           : state_.resolver.open(node);
    if (!file) return;
    node.kernel.masked = state_.resolver.masked(node, file.get());
    node.kernel.file = std::make_shared<const Fd>(std::move(file));
  }

  // Overwriting a host file in a version that the command never read is a conflict. What a commit or an undo
  // has put there is no such version, unless the person's edits were merged into it.
  void update_reads() {
    for (const auto& [path, base] : tree_.bases()) {
      if (base.stat.is_regular() && next_.base(path) == nullptr && !host::try_stat(path))
        state_.reads.forget(path);
    }
    for (const auto& [path, base] : next_.bases()) {
      if (base.stat.is_regular() && !base.unread && !is_old_base(path, base.stat))
        note_known(path, base.stat);
    }
    // By name and not by node: each name of a hard link has reads of its own.
    for (const auto& [directory, name, node] : kept_names_) {
      const Pairing& pairing = pairings_.at(node->id);
      const Node& heir = *pairing.successor;
      const std::optional<AbsolutePath> above = Tree::origin_of(*pairings_.at(directory->id).successor);
      if (node->directory) {
        const std::optional<AbsolutePath> origin = Tree::origin_of(heir);
        if (origin && origin != Tree::origin_of(*node)) forget_reads(*origin, node->directory.get());
      } else if (above && !heir.staged && heir.seen.is_regular() && !is_old_base(*above / name, heir.seen) &&
                 (node->staged || above != Tree::origin_of(*directory))) {
        note_known(*above / name, pairing.same_bytes || node->content() == kNoContent ? heir.seen : Stat());
      }
    }
  }

  bool is_old_base(const AbsolutePath& path, const Stat& stat) const {
    const Base* old = tree_.base(path);
    return old != nullptr && old->stat.inode == stat.inode && old->stat.same_bytes(stat);
  }

  void note_known(const AbsolutePath& path, const Stat& version) {
    state_.reads.forget(path);
    // Git overwrites files of its own unread, such as COMMIT_EDITMSG.
    const auto holds_it = [&](const AbsolutePath& directory) { return directory.contains(path); };
    if (std::ranges::none_of(tree_.pins(), holds_it) && path.str().find("/.git/") == std::string::npos)
      state_.reads.note_own(path, version);
  }

  // Of what a renamed directory has brought along, but for the names in `known`.
  void forget_reads(const AbsolutePath& directory, const Directory* known) {
    if (!host::try_open(directory, O_RDONLY | O_DIRECTORY)) return;
    for (const host::Name& each : host::list(directory)) {
      if (known != nullptr && known->entries.contains(each.name)) continue;
      state_.reads.forget(directory / each.name);
      if (each.type != DT_REG) forget_reads(directory / each.name, nullptr);
    }
  }

  void invalidate_name(const Node& directory, const std::string& name) {
    if (directory.kernel.lookups == 0 && directory.id != kRootNode) return;
    if (state_.mount->changing) state_.mount->changing(directory, name);
    if (invalidated_.emplace(directory.id, name).second) state_.invalidations.push_back({directory.id, name});
    if (invalidated_.emplace(directory.id, "").second) state_.invalidations.push_back({directory.id, ""});
  }

  OverlayState& state_;
  Tree& tree_;
  Tree next_;
  const Rewrite rewrite_;
  Resolver resolver_{next_, state_.lower, state_.store,
                     [this](const Update& update) { next_.apply(update); }};

  std::unordered_map<NodeId, NodeId> numbers_;  // from those of `next_` to those of the mounted tree
  std::map<NodeId, Pairing> pairings_;          // by the latter
  std::unordered_set<Node*> affected_;          // the nodes that lose their staged state and their names
  std::vector<Name> cleared_;                   // the entries that go, whiteouts among them
  std::vector<Name> kept_names_;                // those that come back with the same node
  std::vector<Node*> rewatched_;
  std::vector<Aliases::Alias> aliases_;
  std::set<std::pair<NodeId, std::string>> invalidated_;
};

}  // namespace

void adopt(OverlayState& state, Tree next, Rewrite rewrite) {
  Adoption(state, std::move(next), rewrite).run();
}

}  // namespace escrow::fs
