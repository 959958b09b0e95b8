#include "fs/fuse/rule_change.h"

#include <algorithm>
#include <set>
#include <string>

#include "base/diagnostics.h"
#include "base/error.h"

namespace escrow::fs {
namespace {

class RuleChange {
 public:
  explicit RuleChange(Inodes& inodes) : inodes_(inodes) {}

  // Notes the roots of `one` that `other` lacks, or has in another form.
  void compare(const rules::FileRules::Roots& one, const rules::FileRules::Roots& other) {
    for (const auto& [path, root] : one) {
      const auto same = other.find(path);
      if (same == other.end() || same->second.placement != root.placement || same->second.named != root.named)
        changed_.emplace_back(path);
    }
  }

  // Follows the cached directories that lead to a changed root, or lie beneath one.
  void visit(Node& directory, const AbsolutePath& path) {
    std::set<std::string> names;
    for (const AbsolutePath& root : changed_) {
      if (root.contains(path)) {
        names.insert(directory.directory->kernel.missed.begin(), directory.directory->kernel.missed.end());
        for (const auto& [name, entry] : directory.directory->entries) names.insert(name);
      } else if (path.contains(root)) {
        names.emplace(root.components().at(path.components().size()));
      }
    }
    stale.push_back({directory.id, ""});
    for (const std::string& name : names) {
      // Forgetting a name detaches what is mounted beneath it, so one that still holds is left.
      Node* const node = unchanged_child(directory, name, path / name);
      if (node == nullptr) {
        stale.push_back({directory.id, name});
      } else if (node->directory) {
        visit(*node, path / name);
      } else {
        stale.push_back({node->id, ""});
      }
    }
  }

  std::vector<Invalidation> stale;

 private:
  // The cached node of that name, if the name still leads to it.
  Node* unchanged_child(Node& directory, const std::string& name, const AbsolutePath& path) {
    const auto entry = directory.directory->entries.find(name);
    Node* const known = entry == directory.directory->entries.end() ? nullptr : entry->second.node;
    if (known == nullptr) return nullptr;
    try {
      // A made-up directory that becomes the host's, or the reverse, stays the same inode: the workspace and
      // the commands' working directories may lie beneath it.
      const auto now = known->directory && !known->staged ? inodes_.lower().stat(path) : std::nullopt;
      if (now && now->is_directory() && Lower::is_made_up(*now) != Lower::is_made_up(known->seen))
        known->seen = *now;
      return inodes_.resolver().child(directory, name).node == known ? known : nullptr;
    } catch (const Error& error) {
      diagnose("after a change of the rules: {}", error.what());
      return nullptr;
    }
  }

  Inodes& inodes_;
  std::vector<AbsolutePath> changed_;
};

}  // namespace

std::vector<Invalidation> change_rules(Inodes& inodes, rules::FileRules rules) {
  RuleChange change(inodes);
  change.compare(inodes.lower().rules().roots(), rules.roots());
  change.compare(rules.roots(), inodes.lower().rules().roots());
  inodes.set_rules(std::move(rules));
  change.visit(inodes.root(), AbsolutePath());
  inodes.collect();
  return std::move(change.stale);
}

}  // namespace escrow::fs
