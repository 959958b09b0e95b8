// The requests that find, list and change names.
#include <fcntl.h>

#include <algorithm>
#include <span>
#include <vector>

#include "fs/fuse/request.h"
#include "fs/overlay/base_ahead.h"

namespace escrow::fs {
namespace {

// Offsets in a listing: 1 and 2 follow "." and "..".
constexpr uint64_t kFirstPlace = 3;

// A lookup is all that the kernel asks before a program watches a directory. So one in the workspace gets its
// own watch then, and a listing must not spare the kernel that lookup.
bool needs_watch(const Request& request, const Node& parent, const Node& node) {
  return node.directory && !Watcher::covers(node) &&
         request.inodes.lower().class_of(Request::path(parent), true) == rules::FileClass::stage;
}

void lookup(fuse_req_t raw, fuse_ino_t parent, const char* name) {
  Request::serve(raw, [&](Request& request) {
    const Place place{request.node(parent), name};
    request.files.generate_ahead(place.directory, name);
    request.mount.watcher.watch(place.directory);
    const Resolver::Child child = request.inodes.look_up(place);
    if (child.node != nullptr && needs_watch(request, place.directory, *child.node))
      request.mount.watcher.watch(*child.node);
    if (child.node != nullptr) return request.answer_entry(place.directory, *child.node);
    fuse_entry_param absent{};
    if (child.withheld) {  // never cached, so that each attempt is logged
      request.attempt({audit::Type::read, Request::path(place)});
      request.log_denial();
    } else {
      absent.entry_timeout = request.mount.watcher.absence_timeout(place.directory, name);
    }
    fuse_reply_entry(raw, &absent);
  });
}

void forget_many(fuse_req_t raw, size_t count, fuse_forget_data* forgotten) {
  Request::serve(raw, [&](Request& request) {
    for (const auto& [id, lookups] : std::span(forgotten, count)) {
      Node* node = request.inodes.find(NodeId{id});
      if (node == nullptr) continue;
      node->kernel.lookups -= std::min(lookups, node->kernel.lookups);
      if (node->kernel.lookups > 0) continue;
      node->kernel.bytes_cached = node->kernel.name_cached = false;
      if (node->directory) request.mount.watcher.unwatch(*node);
      request.inodes.suspect(*node);
    }
    fuse_reply_none(raw);
  });
}

void forget(fuse_req_t raw, fuse_ino_t id, uint64_t lookups) {
  fuse_forget_data forgotten{id, lookups};
  forget_many(raw, 1, &forgotten);
}

void make(fuse_req_t raw, fuse_ino_t parent, const char* name, mode_t mode, std::string_view target) {
  Request::serve(raw, [&](Request& request) {
    const Place place{request.node(parent), name};
    const Actor actor =
        request.attempt({audit::Type::create, Request::path(place), std::nullopt, S_ISDIR(mode)});
    const BaseAhead ahead(request.files, place, BaseAhead::Need::digest);
    Node& node = request.inodes.make_node(actor, place, mode, target);
    request.mount.watcher.watch(node);
    request.answer_entry(place.directory, node);
  });
}

void link(fuse_req_t raw, fuse_ino_t id, fuse_ino_t parent, const char* name) {
  Request::serve(raw, [&](Request& request) {
    const Place place{request.node(parent), name};
    Node& node = request.node(id);
    const Actor actor =
        request.attempt({audit::Type::create, Request::path(place),
                         node.kernel.linkable ? std::nullopt : std::optional(Request::path(node))});
    const BaseAhead ahead(request.files, place, BaseAhead::Need::bytes);
    request.inodes.link_node(actor, node, place);
    request.answer_entry(place.directory, node);
  });
}

template <bool IsDirectory>
void remove(fuse_req_t raw, fuse_ino_t parent, const char* name) {
  Request::serve(raw, [&](Request& request) {
    const Place place{request.node(parent), name};
    const Actor actor =
        request.attempt({audit::Type::remove, Request::path(place), std::nullopt, IsDirectory});
    const BaseAhead removed(request.files, place, BaseAhead::Need::digest);
    request.inodes.remove_name(actor, place, IsDirectory);
    request.answer_done();
  });
}

void rename(fuse_req_t raw, fuse_ino_t parent, const char* name, fuse_ino_t new_parent, const char* new_name,
            unsigned flags) {
  Request::serve(raw, [&](Request& request) {
    const Place from{request.node(parent), name};
    const Place to{request.node(new_parent), new_name};
    const BaseAhead source(request.files, from, BaseAhead::Need::digest);
    const BaseAhead replaced(request.files, to, BaseAhead::Need::bytes);
    const Node* const moved = request.inodes.look_up(from).node;
    const Actor actor = request.attempt({audit::Type::rename, Request::path(from), Request::path(to),
                                         moved != nullptr && moved->directory, flags == RENAME_EXCHANGE});
    request.inodes.rename_node(actor, from, to, flags);
    request.answer_done();
  });
}

void open_directory(fuse_req_t raw, fuse_ino_t id, fuse_file_info* handle) {
  Request::serve(raw, [&](Request& request) {
    Node& directory = request.node(id);
    const bool warms = fuse_req_ctx(raw)->pid == request.mount.warmer;
    if (warms && !request.prefetch_throttle.take()) refuse(EBUSY);
    const Actor actor =
        warms ? Actor() : request.attempt({audit::Type::read, Request::path(directory), std::nullopt, true});
    require_access(directory.stat(), R_OK);
    if (actor.announce) actor.announce();
    request.files.generate_ahead(directory);
    request.mount.watcher.watch(directory);
    handle->cache_readdir = handle->keep_cache = Watcher::covers_listing(directory);
    if (fuse_reply_open(raw, handle) == 0) ++directory.kernel.opens;
  });
}

void release_directory(fuse_req_t raw, fuse_ino_t id, fuse_file_info* /*handle*/) {
  Request::serve(raw, [&](Request& request) {
    Node& directory = request.node(id);
    if (--directory.kernel.opens == 0) directory.directory->kernel.listing.reset();
    request.inodes.suspect(directory);
    request.answer_done();
  });
}

// A name's place comes from its hash, so a reader keeps its position whatever is added or removed meanwhile.
std::map<uint64_t, std::string> place_names(std::vector<std::string> names) {
  std::map<uint64_t, std::string> listing;
  for (std::string& name : names) {
    uint64_t place = kFirstPlace + (std::hash<std::string>()(name) >> 2);
    while (listing.contains(place)) ++place;
    listing.emplace(place, std::move(name));
  }
  return listing;
}

// An entry that the kernel already has, and need not be told about again.
Node* known_child(const Node& directory, std::string_view name) {
  const auto& entries = directory.directory->entries;
  const auto entry = entries.find(name);
  Node* node = entry == entries.end() ? nullptr : entry->second.node;
  if (node == nullptr || node->is_reference()) return nullptr;
  return node->kernel.name_cached && node->kernel.lookups > 0 && Watcher::covers(directory) ? node : nullptr;
}

Fd open_origin(const Node& directory) {
  const std::optional<AbsolutePath> origin = Tree::origin_of(directory);
  return origin ? host::try_open(*origin, O_PATH | O_DIRECTORY) : Fd();
}

void read_directory(fuse_req_t raw, fuse_ino_t id, size_t size, off_t offset, fuse_file_info* /*handle*/) {
  Request::serve(raw, [&](Request& request) {
    Node& directory = request.node(id);
    Resolver& resolver = request.inodes.resolver();
    auto& listing = directory.directory->kernel.listing;
    if (offset == 0 || !listing) listing = place_names(resolver.candidates(directory));

    thread_local std::vector<char> buffer;
    if (buffer.size() < size) buffer.resize(size);
    size_t used = 0;
    const auto add = [&](const char* name, const fuse_entry_param& entry, uint64_t place) {
      const size_t needed = fuse_add_direntry_plus(raw, buffer.data() + used, size - used, name, &entry,
                                                   static_cast<off_t>(place));
      if (needed > size - used) return false;
      used += needed;
      return true;
    };
    Node& parent = directory.links.empty() ? directory : *directory.links.back().parent;
    if (offset < 1) add(".", {.attr = request.identity(directory)}, 1);
    if (offset < 2) add("..", {.attr = request.identity(parent)}, 2);

    const bool searchable = permits(directory.stat(), X_OK);
    std::optional<Fd> origin;
    std::vector<Node*> sent;
    for (auto at = listing->upper_bound(offset); at != listing->end(); ++at) {
      Node* node = known_child(directory, at->second);
      fuse_entry_param entry{};
      try {
        if (node != nullptr) {
          entry.attr = request.identity(*node);
        } else {
          if (!origin) origin = open_origin(directory);
          node = resolver.child(directory, at->second, origin->get()).node;
          if (node == nullptr) continue;
          entry = request.entry(directory, *node);
          if (needs_watch(request, directory, *node)) entry.entry_timeout = 0;
        }
      } catch (const Error& error) {
        // The host shows the names in a directory that can be read and not searched, and no more.
        if (error.code() != EACCES) throw;
        entry.attr.st_ino = at->first;
      }
      if (!searchable) entry.ino = 0;
      if (!add(at->second.c_str(), entry, at->first)) break;
      if (entry.ino != 0) sent.push_back(node);
    }
    if (fuse_reply_buf(raw, buffer.data(), used) != 0) return;
    for (Node* node : sent) ++node->kernel.lookups;
  });
}

}  // namespace

void add_directory_operations(fuse_lowlevel_ops& operations) {
  operations.lookup = lookup;
  operations.forget = forget;
  operations.forget_multi = forget_many;
  operations.mknod = [](fuse_req_t raw, fuse_ino_t parent, const char* name, mode_t mode, dev_t) {
    make(raw, parent, name, mode, "");
  };
  operations.mkdir = [](fuse_req_t raw, fuse_ino_t parent, const char* name, mode_t mode) {
    make(raw, parent, name, S_IFDIR | mode, "");
  };
  operations.symlink = [](fuse_req_t raw, const char* target, fuse_ino_t parent, const char* name) {
    make(raw, parent, name, S_IFLNK | 0777, target);
  };
  operations.link = link;
  operations.unlink = remove<false>;
  operations.rmdir = remove<true>;
  operations.rename = rename;
  operations.opendir = open_directory;
  operations.readdirplus = read_directory;
  operations.releasedir = release_directory;
}

}  // namespace escrow::fs
