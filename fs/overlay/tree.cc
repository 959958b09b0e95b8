#include "fs/overlay/tree.h"

#include <algorithm>
#include <cassert>

#include "base/error.h"
#include "fs/overlay/git_state.h"

namespace escrow::fs {
namespace {

constexpr size_t kUsualDepth = 16;
constexpr size_t kUsualLength = 128;

void require(bool holds) {
  if (!holds) throw Error("a record does not fit the staged files", EBADMSG);
}

bool is_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

bool is_within(const Node* node, const Node& directory) {
  while (node != &directory && !node->links.empty()) node = node->links.back().parent;
  return node == &directory;
}

AbsolutePath beneath(const AbsolutePath& top, const std::vector<std::string_view>& names_upwards) {
  std::string rest;
  rest.reserve(kUsualLength);
  for (auto name = names_upwards.rbegin(); name != names_upwards.rend(); ++name) {
    if (!rest.empty()) rest += '/';
    rest += *name;
  }
  return rest.empty() ? top : top / rest;
}

bool in_use(const Node& node) {
  if (node.kernel.lookups > 0 || node.kernel.opens > 0 || node.copying) return true;
  if (node.removed()) return false;
  return node.staged || (node.directory && !node.directory->entries.empty());
}

}  // namespace

Tree::Tree() : data_(std::make_shared<Data>()) {
  const Stat stat{.mode = S_IFDIR | 0755, .links = 2, .uid = ::geteuid(), .gid = ::getegid()};
  add(kRootNode, stat, false).staged = std::make_unique<Version>(kRootNode, stat, AbsolutePath());
}

Node* Tree::find(NodeId id) const {
  const auto found = data_->nodes.find(id);
  return found == data_->nodes.end() ? nullptr : found->second.get();
}

void Tree::apply(const Update& update) {
  assert(data_.use_count() == 1);
  for (const Version& version : update.versions) {
    Node* node = find(version.id);
    require(version.id != kNoNode && (node == nullptr || node->stat().type() == version.stat.type()));
    require(version.origin || !version.refers_to_host() || version.stat.links == 0);
    require(version.id != kRootNode || version.stat.links > 0);
    if (node == nullptr) node = &add(version.id, version.stat, false);
    if (version.shared) data_->linked.emplace(version.stat.id(), version.id);
    node->staged = std::make_unique<Version>(version);
    if (node->removed()) suspect(*node);
  }
  for (const auto& [path, base] : update.bases) {
    if (base) {
      data_->bases.insert_or_assign(path, *base);
    } else {
      data_->bases.erase(path);
    }
    if (base && base->pinned) {
      data_->pins.insert(path);
    } else {
      data_->pins.erase(path);
    }
  }
  for (const auto& [parent, name, id] : update.entries) {
    Node* directory = find(parent);
    require(directory != nullptr && directory->directory && directory->staged && is_name(name));
    Node* node = id ? find(*id) : nullptr;
    require(!id || *id == kWhiteout || (node != nullptr && node->staged));
    require(node == nullptr || !node->directory || !is_within(directory, *node));
    set_entry(*directory, name, id ? std::optional(Entry{node, true}) : std::nullopt);
  }
}

Tree Tree::copy() const {
  Tree tree;
  tree.apply(as_update());
  return tree;
}

void Tree::unshare() {
  if (data_.use_count() == 1) return;
  const NodeId next_id = data_->next_id;
  *this = copy();
  data_->next_id = next_id;
}

Update Tree::as_update() const {
  Update state;
  for (const auto& [id, node] : data_->nodes) {
    if (!node->staged || node->removed()) continue;
    state.versions.push_back(*node->staged);
    if (!node->directory) continue;
    for (const auto& [name, entry] : node->directory->entries) {
      if (!entry.staged) continue;
      const bool gone = entry.node == nullptr || entry.node->removed();
      state.entries.push_back({id, name, gone ? kWhiteout : entry.node->id});
    }
  }
  for (const auto& [path, base] : data_->bases) state.bases.push_back({path, base});
  return state;
}

const Base* Tree::base(const AbsolutePath& path) const {
  const auto found = data_->bases.find(path);
  return found == data_->bases.end() ? nullptr : &found->second;
}

bool Tree::is_pinned(const AbsolutePath& path) const {
  return std::ranges::any_of(data_->pins, [&](const AbsolutePath& directory) {
    return is_git_state(path.relative_to(directory).value_or(""));
  });
}

Node* Tree::find_staged(const AbsolutePath& path) const {
  Node* node = &root();
  for (const std::string_view name : path.components()) {
    if (!node->directory) return nullptr;
    const auto entry = node->directory->entries.find(name);
    node = entry != node->directory->entries.end() && entry->second.staged ? entry->second.node : nullptr;
    if (node == nullptr) return nullptr;
  }
  return node;
}

Node& Tree::add_host_node(const Stat& stat) {
  Node& node = add(new_id(), stat, stat.has_other_names());
  suspect(node);
  return node;
}

void Tree::cache(Node& directory, std::string_view name, Node& node) {
  set_entry(directory, name, Entry{&node, false});
}

void Tree::uncache(Node& directory, std::string_view name) {
  set_entry(directory, name, std::nullopt);
}

void Tree::unstage(Node& node, const Stat& stat) {
  data_->linked.erase({node.stat().id(), node.id});
  node.staged.reset();
  node.seen = stat;
  if (stat.has_other_names()) data_->linked.emplace(stat.id(), node.id);
  suspect(node);
}

std::vector<Node*> Tree::sharing(const Stat& stat) const {
  std::vector<Node*> nodes;
  for (auto at = data_->linked.lower_bound({stat.id(), kNoNode});
       at != data_->linked.end() && at->first == stat.id(); ++at) {
    Node* node = find(at->second);
    if (node != nullptr && !node->removed() && node->stat().same_file(stat)) nodes.push_back(node);
  }
  return nodes;
}

std::vector<ContentId> Tree::collect() {
  std::vector<ContentId> contents;
  while (!data_->suspects.empty()) {
    Node* node = find(data_->suspects.back());
    data_->suspects.pop_back();
    if (node == nullptr || in_use(*node)) continue;
    if (node->content() != kNoContent) contents.push_back(node->content());
    erase(*node);
  }
  return contents;
}

std::optional<AbsolutePath> Tree::path_of(const Node& node) {
  std::vector<std::string_view> names;
  names.reserve(kUsualDepth);
  for (const Node* at = &node; at->id != kRootNode; at = at->links.back().parent) {
    if (at->links.empty()) return std::nullopt;
    names.push_back(at->links.back().name);
  }
  return beneath(AbsolutePath(), names);
}

std::optional<AbsolutePath> Tree::origin_of(const Node& node) {
  std::vector<std::string_view> names;
  names.reserve(kUsualDepth);
  const Node* at = &node;
  for (; !at->staged; at = at->links.back().parent) {
    if (at->links.empty()) return std::nullopt;
    names.push_back(at->links.back().name);
  }
  if (!at->staged->origin) return std::nullopt;
  return beneath(*at->staged->origin, names);
}

Node& Tree::add(NodeId id, const Stat& stat, bool shared) {
  Node& node = *(data_->nodes[id] = std::make_unique<Node>());
  node.id = id;
  node.seen = stat;
  if (stat.is_directory()) node.directory = std::make_unique<Directory>();
  if (shared) data_->linked.emplace(stat.id(), id);
  data_->next_id = std::max(data_->next_id, id + 1);
  return node;
}

void Tree::set_entry(Node& directory, std::string_view name, std::optional<Entry> entry) {
  auto& entries = directory.directory->entries;
  const auto old = entries.find(name);
  // `name` may point into the link or the entry that goes.
  Link link{&directory, std::string(name)};
  if (old != entries.end()) {
    if (Node* node = old->second.node) {
      std::erase_if(node->links,
                    [&](const Link& each) { return each.parent == &directory && each.name == link.name; });
      suspect(*node);
    }
    entries.erase(old);
    suspect(directory);
  }
  if (!entry) return;
  entries.emplace(link.name, *entry);
  if (entry->node != nullptr) entry->node->links.push_back(std::move(link));
}

void Tree::erase(Node& node) {
  while (!node.links.empty()) uncache(*node.links.back().parent, node.links.back().name);
  while (node.directory && !node.directory->entries.empty()) {
    uncache(node, node.directory->entries.begin()->first);
  }
  const NodeId id = node.id;
  data_->linked.erase({node.stat().id(), id});
  data_->nodes.erase(id);
}

}  // namespace escrow::fs
