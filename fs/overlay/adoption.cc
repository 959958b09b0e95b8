#include "fs/overlay/adoption.h"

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
#include "fs/overlay/other_names.h"
#include "fs/overlay/state.h"

namespace escrow::fs {
namespace {

Node* look_up(Resolver& resolver, Node& directory, std::string_view name) {
  try {
    return directory.directory ? resolver.child(directory, name).node : nullptr;
  } catch (const Error&) {
    return nullptr;  // the command's own lookup will meet the error
  }
}

// The node at `path`, starting from one that stands for `top`. Follows no symlink.
Node* look_up_beneath(Resolver& resolver, Node* node, const AbsolutePath& top, const AbsolutePath& path) {
  const auto names = path.components();
  for (size_t i = top.components().size(); i < names.size() && node != nullptr; ++i)
    node = look_up(resolver, *node, names[i]);
  return node;
}

class Adoption {
 public:
  Adoption(OverlayState& state, Tree next, Rewrite rewrite, const std::vector<HostEdit>& edits)
      : state_(state), tree_(state.tree), next_(std::move(next)), rewrite_(rewrite) {
    for (const HostEdit& edit : edits) {
      if (edit.result && edit.content != kNoContent) written_[edit.result->id()] = &edit;
    }
  }

  void run() && {
    std::vector<std::pair<const Node*, KeptTimes::Times>> open_files;
    for (const auto& [id, node] : tree_.nodes()) {
      if (node->kernel.file) open_files.emplace_back(node.get(), state_.kept_times.shown(id, node->stat()));
    }
    pair(tree_.root(), next_.root(), true);
    match_entries(tree_.root(), next_.root(), AbsolutePath());
    find_other_affected();
    match_other_names();
    const Update update = renumbered();

    unlink_affected(update);
    tree_.apply(update);
    for (const auto& [directory, name, node] : kept_names_) {
      if (!directory->directory->entries.contains(name)) tree_.cache(*directory, name, *node);
    }
    for (auto& [id, pairing] : pairings_) refresh_kernel_state(pairing);
    // An open file that has no name has no successor either, and keeps its times all the same.
    for (const auto& [node, shown] : open_files) {
      if (!pairings_.contains(node->id) && node->removed())
        times_.emplace_back(node->id, node->stat(), shown);
    }
    state_.kept_times.update(times_);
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
      Node* const heir = look_up(resolver_, successor, name);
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

  // A hard link may be in memory only under names that are staged in neither tree.
  void match_other_names() {
    for (Node* node : affected_) {
      if (node->directory || pairings_.contains(node->id)) continue;
      for (const auto& [parent, name] : node->links) {
        const std::optional<AbsolutePath> above = Tree::path_of(*parent);
        if (!above || parent->directory->entries.at(name).staged ||
            (affected_.contains(parent) && !pairings_.contains(parent->id))) {
          continue;
        }
        const Node* const heir = look_up_beneath(resolver_, &next_.root(), AbsolutePath(), *above / name);
        if (heir != nullptr && try_pair(*node, *heir)) kept_names_.push_back({parent, name, node});
      }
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
    state_.inode_numbers.of(tree_, node);  // while it has the attributes that the number comes from
    pairings_[node.id] = {&node, &heir, same_bytes, state_.kept_times.shown(node.id, node.stat()),
                          node.content()};
  }

  bool has_same_bytes(const Node& node, const Node& heir) {
    try {
      if (node.stat().is_symlink()) {
        return node.staged ? node.staged->target == resolver_.target_of(heir)
                           : node.seen.same_file(heir.stat());
      }
      if (!node.stat().is_regular()) return true;
      if (node.content() == heir.content()) {
        // A committed rename keeps the inode.
        if (node.content() != kNoContent || node.stat().same_file(heir.stat())) return true;
      } else if (const auto written = written_.find(heir.stat().id());
                 !heir.staged && written != written_.end() && written->second->content == node.content()) {
        return written->second->result->same_bytes(heir.stat());
      }
      // Bytes that were the host's may be gone by now, unless they are open.
      const Fd content = node.content() != kNoContent ? state_.store.open(node.content()) : Fd();
      const Fd* const old = node.content() != kNoContent ? &content
                            : node.kernel.masked         ? &node.kernel.masked
                                                         : node.kernel.file.get();
      if (old == nullptr || !*old) return false;
      const Fd fresh = resolver_.open(heir);
      const Fd masked = fresh ? resolver_.masked(heir, fresh.get()) : Fd();
      return fresh && same_contents(old->get(), masked ? masked.get() : fresh.get());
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
  void find_other_affected() {
    std::set<FileId> shared;
    for (const auto& [id, node] : next_.nodes()) {
      if (node->staged && node->staged->shared) shared.insert(node->stat().id());
    }
    for (const auto& [id, node] : tree_.nodes()) {
      if (node->removed()) {
        // The base there is another file's from now on, and a write to this one must leave it alone.
        if (node->staged) node->staged->origin.reset();
      } else if (id != kRootNode && (node->staged || shared.contains(node->stat().id()))) {
        affected_.insert(node.get());
      }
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
        const Node& heir = *pairing->second.successor;
        Stat seen = heir.stat();
        if (heir.staged) seen.links = 1;  // its version says whether the host's other names are its own
        tree_.unstage(*node, seen);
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
    const Stat& before = pairing.shown_before;
    Stat now = node.stat();
    try {
      if (!same_source && node.stat().is_regular()) switch_bytes(node);
      if (node.content() == kNoContent) now = state_.resolver.describe(node);
    } catch (const Error& error) {
      diagnose("a file keeps its old bytes until it is opened again: {}", error.what());
    }
    if (!node.staged) state_.inode_numbers.keep(node);
    times_.emplace_back(node.staged ? node.id : kNoNode, now,
                        KeptTimes::Times(pairing.same_bytes ? before : now));
    if (state_.mount->changing && (!pairing.same_bytes || now.mode != before.mode)) {
      for (const Link& link : node.links) state_.mount->changing(*link.parent, link.name);
    }
    if (same_source && now.mode == before.mode && now.links == before.links) return;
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

  std::map<FileId, const HostEdit*> written_;   // the host files that were made of a content
  std::unordered_map<NodeId, NodeId> numbers_;  // from those of `next_` to those of the mounted tree
  std::map<NodeId, Pairing> pairings_;          // by the latter
  std::unordered_set<Node*> affected_;          // the nodes that lose their staged state and their names
  std::vector<Name> cleared_;                   // the entries that go, whiteouts among them
  std::vector<Name> kept_names_;                // those that come back with the same node
  std::vector<Node*> rewatched_;
  std::vector<KeptTimes::File> times_;
  std::set<std::pair<NodeId, std::string>> invalidated_;
};

}  // namespace

void name_open_files(OverlayState& state) {
  std::set<uint64_t> sought;
  std::vector<Node*> directories;
  for (const auto& [id, node] : state.tree.nodes()) {
    if (!node->staged || node->removed() || !node->staged->origin) continue;
    if (node->directory) directories.push_back(node.get());
    if (node->staged->shared && node->links.empty() && node->kernel.opens > 0)
      sought.insert(node->stat().inode);
  }
  find_names(state.lower.rules(), sought, [&](const AbsolutePath& path, const Stat&) {
    // The command may have renamed any directory on the way.
    for (Node* directory : directories) {
      const AbsolutePath origin = directory->staged->origin.value_or(path);
      if (origin != path && origin.contains(path)) look_up_beneath(state.resolver, directory, origin, path);
    }
  });
}

void adopt(OverlayState& state, Tree next, Rewrite rewrite, std::vector<HostEdit> edits) {
  const std::set<AbsolutePath> pins = state.tree.pins();
  Adoption(state, std::move(next), rewrite, edits).run();
  // Git overwrites files of its own unread, such as COMMIT_EDITMSG.
  for (HostEdit& edit : edits) {
    const auto holds_it = [&](const AbsolutePath& directory) { return directory.contains(edit.path); };
    if (std::ranges::any_of(pins, holds_it) || edit.path.str().find("/.git/") != std::string::npos)
      edit.result.reset();
  }
  state.reads.follow(edits);
}

}  // namespace escrow::fs
