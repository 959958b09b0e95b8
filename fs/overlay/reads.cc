#include "fs/overlay/reads.h"

#include <algorithm>

namespace escrow::fs {
namespace {

constexpr size_t kMostReaders = 256;

size_t key_of(const AbsolutePath& path) {
  return std::hash<std::string>()(path.str());
}

// A chmod or a new link on the host is no edit.
uint64_t bytes_version(const Stat& stat) {
  return Stat{.inode = stat.inode, .size = stat.size, .modified = stat.modified}.version();
}

}  // namespace

void Reads::note(const AbsolutePath& path, const Stat& version, pid_t reader) {
  const uint64_t now = bytes_version(version);
  const auto first = first_.try_emplace(key_of(path), now).first;
  if (first->second == now) return;
  Newer& newer = newer_[first->first];
  if (newer.version != now) newer = {now, {}};
  if (newer.readers.size() == kMostReaders) newer.readers.erase(newer.readers.begin());
  if (std::ranges::count(newer.readers, reader) == 0) newer.readers.push_back(reader);
}

void Reads::note_own(const AbsolutePath& path, const Stat& version) {
  note(path, version, 0);
  own_.insert(bytes_version(version));
}

void Reads::forget(const AbsolutePath& path) {
  first_.erase(key_of(path));
  newer_.erase(key_of(path));
}

bool Reads::missed(const AbsolutePath& path, const Stat& version, pid_t writer) const {
  const uint64_t now = bytes_version(version);
  const auto first = first_.find(key_of(path));
  if (first == first_.end() || first->second == now || own_.contains(now)) return false;
  const auto newer = newer_.find(first->first);
  return newer == newer_.end() || newer->second.version != now ||
         std::ranges::count(newer->second.readers, writer) == 0;
}

}  // namespace escrow::fs
