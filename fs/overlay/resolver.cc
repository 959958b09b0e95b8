#include "fs/overlay/resolver.h"

#include <fcntl.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "fs/overlay/host.h"

namespace escrow::fs {

Resolver::Child Resolver::child(Node& directory, std::string_view name, int origin) {
  const auto& entries = directory.directory->entries;
  const auto entry = entries.find(name);
  Node* known = entry == entries.end() ? nullptr : entry->second.node;
  if (entry != entries.end() && entry->second.staged) {
    if (known == nullptr) return {};
    // The rules may have grown since it was staged.
    const std::optional<AbsolutePath> path = Tree::path_of(directory);
    if (known->staged->hidden ||
        (path && lower_.class_of(*path / name, known->directory != nullptr) == rules::FileClass::hide)) {
      return {.withheld = true, .hidden = true};
    }
    if (known->content() != kNoContent && unstage_) {
      const std::string copy(name);  // `name` may be the entry's own
      if (unstage_(directory, copy)) return child(directory, copy, origin);
    }
    if (known->directory && !known->staged->origin) merge_with_host(directory, name, *known);
    return {is_dangling(*known) ? nullptr : known};
  }

  Lower::Found found;
  if (const auto above = directory.removed() ? std::nullopt : Tree::origin_of(directory)) {
    const AbsolutePath path = *above / name;
    if (!tree_.is_pinned(path)) found = lower_.find(path, origin);
  }
  if (!found.stat) {
    tree_.uncache(directory, name);
    return {.withheld = found.withheld, .hidden = found.withheld && found.kind == rules::FileClass::hide};
  }
  if (known == nullptr || known->removed() || !known->stat().same_file(*found.stat)) {
    known = &node_for(found);
    tree_.cache(directory, name, *known);
  }
  known->seen = *found.stat;
  return {known};
}

// A directory that the command made shows the person's files too, once they have made it or written in it.
void Resolver::merge_with_host(const Node& parent, std::string_view name, const Node& made) {
  const std::optional<AbsolutePath> origin = Tree::origin_of(parent);
  const std::optional<AbsolutePath> above = origin ? origin : Tree::path_of(parent);
  if (!above) return;
  const AbsolutePath path = *above / name;
  const Base* removed = tree_.base(path);
  if ((!origin && removed == nullptr) || tree_.is_pinned(path)) return;
  const auto [hosts, kind, withheld] = lower_.find(path);
  if (kind != rules::FileClass::stage || !hosts || !hosts->is_directory() || Lower::is_made_up(*hosts))
    return;
  if (removed != nullptr &&
      (!removed->stat.is_directory() || removed->stat.modified == hosts->modified || was_renamed(path))) {
    return;
  }

  Update update{.versions = {*made.staged}};
  update.versions.front().origin = path;
  for (const auto& [below, base] : beneath(tree_.bases(), path)) {
    if (below.parent() != path) continue;
    if (base.stat.is_directory()) --update.versions.front().subdirectories;
    if (!made.directory->entries.contains(below.name()))
      update.entries.push_back({made.id, std::string(below.name()), kWhiteout});
  }
  if (removed == nullptr) {
    Base base{.stat = *hosts};
    base.stat.mode = made.stat().mode;  // so that the person's mode stays
    update.bases.push_back({path, base});
    --update.versions.emplace_back(*parent.staged).subdirectories;
  }
  record_(update);
}

// Whether the host's directory, or one above it, shows under another name.
bool Resolver::was_renamed(const AbsolutePath& origin) const {
  return std::ranges::any_of(tree_.nodes(), [&](const auto& each) {
    const Node& node = *each.second;
    return node.directory && node.staged && !node.removed() && node.staged->origin &&
           node.staged->origin->contains(origin) && Tree::path_of(node) != node.staged->origin;
  });
}

bool Resolver::is_dangling(const Node& node) {
  if (!node.is_reference() || !node.staged->origin) return false;
  const std::optional<Stat> bytes = lower_.stat(*node.staged->origin);
  return !bytes || !bytes->is_regular();
}

// The names of one host file share a node, within one class: a write to a cache must not reach the workspace.
Node& Resolver::node_for(const Lower::Found& found) {
  if (found.stat->has_other_names()) {
    for (Node* node : tree_.sharing(*found.stat)) {
      const std::optional<AbsolutePath> origin = Tree::origin_of(*node);
      if (origin && lower_.class_of(*origin, false) == found.kind) return *node;
    }
  }
  return tree_.add_host_node(*found.stat);
}

std::vector<std::string> Resolver::candidates(const Node& directory) {
  std::vector<std::string> names;
  if (const auto origin = Tree::origin_of(directory)) names = lower_.candidates(*origin);
  for (const auto& [name, entry] : directory.directory->entries) {
    if (entry.staged && entry.node != nullptr) names.push_back(name);
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

bool Resolver::is_empty(Node& directory) {
  return std::ranges::none_of(
      candidates(directory), [&](const std::string& name) { return child(directory, name).node != nullptr; });
}

void Resolver::refresh(Node& node) {
  if (node.staged) return;
  while (!node.links.empty()) {
    const Link link = node.links.back();
    if (child(*link.parent, link.name).node == &node) return;
  }
  if (node.kernel.file && !Lower::is_made_up(node.seen)) node.seen = stat_of(node.kernel.file->get());
}

Stat Resolver::describe(const Node& node) {
  if (!node.staged) return node.seen;
  const Version& version = *node.staged;
  Stat stat = version.stat;
  std::optional<Stat> bytes;
  uint32_t host_links = 2;
  if (version.content != kNoContent) {
    bytes = node.kernel.file ? stat_of(node.kernel.file->get()) : store_.stat(version.content);
  } else if (version.origin && (stat.is_regular() || stat.is_directory())) {
    bytes = node.kernel.file ? stat_of(node.kernel.file->get()) : lower_.stat(*version.origin);
    if (bytes && bytes->type() != stat.type()) bytes.reset();
    // What the person has done since shows, unless the command did the like.
    const Base* base = tree_.base(*version.origin);
    if (bytes && !node.kernel.file && base != nullptr && base->stat.mode == stat.mode)
      stat.mode = bytes->mode;
    if (bytes && bytes->changed > stat.changed && !Lower::is_made_up(*bytes)) {
      stat.modified = bytes->modified;
      stat.changed = bytes->changed;
    }
    if (bytes) host_links = bytes->links;
  }
  if (bytes) {
    stat.size = bytes->size;
    stat.blocks = bytes->blocks;
  }
  if (stat.is_directory() && stat.links > 0) {
    // A count of 1 says that the disk does not count subdirectories.
    stat.links = host_links < 2 ? 1 : std::max<int64_t>(2, host_links + version.subdirectories);
  }
  return stat;
}

std::string Resolver::target_of(const Node& link) {
  if (link.staged) return link.staged->target;
  const std::optional<AbsolutePath> origin = Tree::origin_of(link);
  if (!origin) throw Error("the link is gone", ESTALE);
  return host::read_link(*origin);
}

Xattrs Resolver::xattrs_of(const Node& node) const {
  const std::optional<AbsolutePath> origin = Tree::origin_of(node);
  Xattrs hosts = origin ? lower_.xattrs(*origin) : Xattrs();
  return node.staged ? node.staged->xattrs.applied_to(std::move(hosts)) : hosts;
}

Fd Resolver::open(const Node& node) {
  if (node.content() != kNoContent) return store_.open(node.content());
  const std::optional<AbsolutePath> origin = Tree::origin_of(node);
  return origin ? lower_.open(*origin) : Fd();
}

Fd Resolver::masked(const Node& node, int file) const {
  if (node.content() != kNoContent) return {};
  const std::optional<AbsolutePath> origin = Tree::origin_of(node);
  // A file that has lost its name since it was opened stays as masked as it was.
  if (!origin && node.kernel.masked)
    return Fd(check(::fcntl(node.kernel.masked.get(), F_DUPFD_CLOEXEC, 0), "cannot open a file"));
  return origin ? lower_.masked(*origin, file) : Fd();
}

Node& Resolver::walk(const AbsolutePath& path) {
  constexpr int kMostSymlinks = 40;
  std::vector<Node*> trail = {&tree_.root()};
  std::vector<std::string> ahead;  // the next name last
  const auto prepend = [&](std::string_view text) {
    const std::vector<std::string_view> names = split(text, '/');
    ahead.insert(ahead.end(), names.rbegin(), names.rend());
  };
  const auto refuse = [&](int code) { throw system_failure(code, "cannot read " + path.str()); };
  prepend(path.str());
  for (int symlinks = 0; !ahead.empty();) {
    const std::string name = std::move(ahead.back());
    ahead.pop_back();
    if (!trail.back()->directory) refuse(ENOTDIR);
    if (name == ".." && trail.size() > 1) trail.pop_back();
    if (name.empty() || name == "." || name == "..") continue;
    Node* node = child(*trail.back(), name).node;
    if (node == nullptr) {
      refuse(ENOENT);
    } else if (node->stat().is_symlink()) {
      if (++symlinks > kMostSymlinks) refuse(ELOOP);
      const std::string target = target_of(*node);
      if (target.starts_with('/')) trail.resize(1);
      prepend(target);
    } else {
      trail.push_back(node);
    }
  }
  return *trail.back();
}

}  // namespace escrow::fs
