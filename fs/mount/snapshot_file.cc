#include "fs/mount/snapshot_file.h"

#include <sys/mman.h>

#include <memory>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "fs/overlay/codec.h"
#include "fs/overlay/contents.h"
#include "fs/overlay/inodes.h"

namespace escrow::fs {
namespace {

void mix_into(uint64_t& digest, uint64_t value) {
  digest = (digest ^ value) * 0x9e3779b97f4a7c15;
  digest ^= digest >> 32;
}

void mix_staged(uint64_t& digest, const Node& directory) {
  for (const auto& [name, entry] : directory.directory->entries) {
    if (!entry.staged) continue;
    mix_into(digest, std::hash<std::string>()(name));
    if (entry.node == nullptr) continue;
    mix_into(digest, entry.node->stat().version());
    mix_into(digest, number_of(entry.node->content()));
    if (entry.node->directory) mix_staged(digest, *entry.node);
  }
}

}  // namespace

uint64_t staged_digest(Overlay& served, const AbsolutePath& directory) {
  const Inodes inodes(served);
  const MutexLock lock(inodes.mutex());
  uint64_t digest = 1;
  const Node* node = &inodes.root();
  for (const std::string_view name : directory.components()) {
    const auto entry = node->directory->entries.find(name);
    node = entry == node->directory->entries.end() ? nullptr : entry->second.node;
    if (node == nullptr || !node->directory) return digest;
  }
  mix_staged(digest, *node);
  return digest;
}

Fd write_snapshot(const Snapshot& snapshot) {
  Fd file(check(::memfd_create("snapshot", MFD_CLOEXEC), "cannot make a file in memory"));
  write_all(file.get(), encode(snapshot.tree().as_update()), "a snapshot");
  return file;
}

Snapshot read_snapshot(int file, const Overlay& reader) {
  const auto tree = std::make_shared<Tree>();
  tree->apply(decode<Update>(whole_contents(file)));
  const Snapshot own = reader.snapshot();
  return {tree, own.lower(), own.store()};
}

}  // namespace escrow::fs
