#include "fs/overlay/git_index.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "fs/overlay/contents.h"
#include "fs/overlay/host.h"
#include "fs/overlay/stat.h"

// libgit2 reads an index only from a path, refuses split and sparse ones, and must stay out of a run.
// The layout is that of gitformat-index(5).
namespace escrow::fs {
namespace {

constexpr uint64_t kLargestIndex = 256 << 20;
constexpr size_t kHeaderSize = 12;
constexpr size_t kModeOffset = 24;
constexpr size_t kAttributesSize = 40;
constexpr uint32_t kExtendedFlag = 0x4000;

// Extensions that git can work out again.
constexpr std::array<std::string_view, 5> kCaches = {"TREE", "UNTR", "FSMN", "EOIE", "IEOT"};

uint32_t big_endian(std::string_view bytes) {
  uint32_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

// The index without what it merely caches.
std::optional<std::string> meaning_of(std::string_view index, size_t hash_size) {
  if (index.size() < kHeaderSize + hash_size || !index.starts_with("DIRC")) return std::nullopt;
  const uint32_t version = big_endian(index.substr(4, 4));
  if (version < 2 || version > 4) return std::nullopt;
  std::string meaning(index.substr(4, 8));
  std::string_view rest = index.substr(kHeaderSize, index.size() - kHeaderSize - hash_size);

  for (uint32_t count = big_endian(index.substr(8, 4)); count > 0; --count) {
    size_t name = kAttributesSize + hash_size + 2;
    if (rest.size() < name) return std::nullopt;
    if ((big_endian(rest.substr(name - 2, 2)) & kExtendedFlag) != 0) name += 2;
    if (version == 4) {  // first comes how much of the previous name to drop, which may be a NUL
      while (name < rest.size() && static_cast<uint8_t>(rest[name]) >= 0x80) ++name;
      ++name;
    }
    const size_t end = rest.find('\0', name);
    if (end == std::string_view::npos) return std::nullopt;
    meaning.append(rest.substr(kModeOffset, 4))
        .append(rest.substr(kAttributesSize, end + 1 - kAttributesSize));
    const size_t size = version == 4 ? end + 1 : (end + 8) / 8 * 8;
    if (size > rest.size()) return std::nullopt;
    rest.remove_prefix(size);
  }
  while (!rest.empty()) {
    if (rest.size() < 8 || big_endian(rest.substr(4, 4)) > rest.size() - 8) return std::nullopt;
    const std::string_view extension = rest.substr(0, size_t{8} + big_endian(rest.substr(4, 4)));
    if (std::ranges::find(kCaches, extension.substr(0, 4)) == kCaches.end()) meaning += extension;
    rest.remove_prefix(extension.size());
  }
  return meaning;
}

}  // namespace

bool is_git_index(const AbsolutePath& path) {
  return path.name() == "index" &&
         (path.str().find(".git/") != std::string::npos || host::try_stat(path.parent() / "HEAD"));
}

bool same_git_index(std::string_view first, std::string_view second) {
  // An index does not say whether its hashes are SHA-1 or SHA-256.
  for (const size_t hash_size : {20, 32}) {
    if (const auto meaning = meaning_of(first, hash_size)) return meaning == meaning_of(second, hash_size);
  }
  return false;
}

bool equivalent_contents(const AbsolutePath& path, int first, int second) {
  if (same_contents(first, second)) return true;
  return is_git_index(path) && std::max(stat_of(first).size, stat_of(second).size) <= kLargestIndex &&
         same_git_index(whole_contents(first), whole_contents(second));
}

}  // namespace escrow::fs
