#include "fs/git/index.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <optional>
#include <string>

#include "base/text.h"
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
constexpr uint32_t kNameLength = 0xfff;

// Extensions that git can work out again.
constexpr std::array<std::string_view, 5> kCaches = {"TREE", "UNTR", "FSMN", "EOIE", "IEOT"};

uint32_t big_endian(std::string_view bytes) {
  uint32_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

struct IndexRecord {
  std::string path;
  std::string_view mode;
  std::string_view object;
  uint32_t flags = 0;  // without the length of the name

  friend bool operator==(const IndexRecord&, const IndexRecord&) = default;
};

// An index without what it merely caches. It points into the file's bytes.
struct Index {
  std::vector<IndexRecord> entries;
  std::vector<std::string_view> extensions;
  std::string_view link;                      // of a split index: how it differs from the shared one
  std::unique_ptr<std::string> shared_bytes;  // of that one, once the two are joined
};

// Takes one entry off `rest`. In version 4 its name builds on `previous`.
std::optional<IndexRecord> take_entry(std::string_view& rest, uint32_t version, size_t hash_size,
                                      std::string_view previous) {
  size_t name = kAttributesSize + hash_size + 2;
  if (rest.size() < name + 2) return std::nullopt;
  const uint32_t flags = big_endian(rest.substr(name - 2, 2));
  IndexRecord entry{"", rest.substr(kModeOffset, 4), rest.substr(kAttributesSize, hash_size),
                    flags & ~kNameLength};
  if ((flags & kExtendedFlag) != 0) entry.flags |= big_endian(rest.substr((name += 2) - 2, 2)) << 16;
  if (version == 4) {
    size_t dropped = 0;
    for (bool more = true; more; dropped += more ? 1 : 0) {
      if (name == rest.size() || dropped > previous.size()) return std::nullopt;
      const auto byte = static_cast<uint8_t>(rest[name++]);
      dropped = dropped << 7 | (byte & 0x7fU);
      more = byte >= 0x80;
    }
    if (dropped > previous.size()) return std::nullopt;
    entry.path = previous.substr(0, previous.size() - dropped);
  }
  const size_t end = rest.find('\0', name);
  if (end == std::string_view::npos) return std::nullopt;
  entry.path += rest.substr(name, end - name);
  const size_t size = version == 4 ? end + 1 : (end + 8) / 8 * 8;
  if (size > rest.size() || entry.path.size() > PATH_MAX ||
      std::min<size_t>(entry.path.size(), kNameLength) != (flags & kNameLength)) {
    return std::nullopt;
  }
  rest.remove_prefix(size);
  return entry;
}

std::optional<Index> parse_index(std::string_view bytes, size_t hash_size) {
  if (bytes.size() < kHeaderSize + hash_size || !bytes.starts_with("DIRC")) return std::nullopt;
  const uint32_t version = big_endian(bytes.substr(4, 4));
  if (version < 2 || version > 4) return std::nullopt;
  std::string_view rest = bytes.substr(kHeaderSize, bytes.size() - kHeaderSize - hash_size);
  Index index;
  for (uint32_t count = big_endian(bytes.substr(8, 4)); count > 0; --count) {
    const std::string_view previous = index.entries.empty() ? std::string_view() : index.entries.back().path;
    std::optional<IndexRecord> entry = take_entry(rest, version, hash_size, previous);
    if (!entry) return std::nullopt;
    index.entries.push_back(std::move(*entry));
  }
  while (!rest.empty()) {
    if (rest.size() < 8 || big_endian(rest.substr(4, 4)) > rest.size() - 8) return std::nullopt;
    const std::string_view extension = rest.substr(0, size_t{8} + big_endian(rest.substr(4, 4)));
    if (extension.starts_with("link")) {
      index.link = extension.substr(8);
    } else if (std::ranges::find(kCaches, extension.substr(0, 4)) == kCaches.end()) {
      index.extensions.push_back(extension);
    }
    rest.remove_prefix(extension.size());
  }
  return index;
}

// Takes an EWAH bitmap off `rest`, and returns its first `size` bits. Bytes that are missing count as zeros.
std::vector<bool> take_bitmap(std::string_view& rest, size_t size) {
  const auto take = [&](size_t width) {
    const std::string_view bytes = rest.substr(0, width);
    rest.remove_prefix(bytes.size());
    return big_endian(bytes);
  };
  std::vector<bool> bits;
  take(4);  // the number of bits
  for (uint64_t words = take(4), literals = 0; words > 0 && !rest.empty(); --words) {
    const uint64_t high = take(4);
    const uint64_t word = high << 32 | take(4);
    if (literals > 0) {
      --literals;
      for (int bit = 0; bit < 64; ++bit) bits.push_back((word >> bit & 1) != 0);
    } else {
      bits.resize(std::min<uint64_t>(size, bits.size() + 64 * (word >> 1 & UINT32_MAX)), (word & 1) != 0);
      literals = word >> 33;
    }
  }
  take(4);  // where the last run begins
  bits.resize(size);
  return bits;
}

// Gives a split index the entries of the shared one, which the host has in `directory`.
bool join_shared(Index& index, size_t hash_size, const AbsolutePath& directory) {
  const std::string_view name = index.link.substr(0, hash_size);
  if (name.find_first_not_of('\0') == std::string_view::npos) return true;
  const auto [file, stat] = host::open_and_stat(directory / ("sharedindex." + hex(name)));
  if (!file || stat.size > kLargestIndex) return false;
  index.shared_bytes = std::make_unique<std::string>(whole_contents(file.get()));
  std::optional<Index> shared = parse_index(*index.shared_bytes, hash_size);
  if (!shared) return false;

  std::string_view bitmaps = index.link.substr(name.size());
  const std::vector<bool> deleted = take_bitmap(bitmaps, shared->entries.size());
  const std::vector<bool> replaced = take_bitmap(bitmaps, shared->entries.size());
  std::vector<IndexRecord> own = std::exchange(index.entries, {});
  auto next = own.begin();
  for (size_t i = 0; i < shared->entries.size(); ++i) {
    IndexRecord& entry = shared->entries[i];
    if (replaced[i]) {
      if (next == own.end()) return false;
      entry = {std::move(entry.path), next->mode, next->object, next->flags};
      ++next;
    }
    if (!deleted[i]) index.entries.push_back(std::move(entry));
  }
  std::move(next, own.end(), std::back_inserter(index.entries));
  std::ranges::stable_sort(index.entries, {}, &IndexRecord::path);
  return true;
}

std::optional<Index> load_index(std::string_view bytes, const AbsolutePath& path) {
  // An index does not say whether its hashes are SHA-1 or SHA-256.
  for (const size_t hash_size : {20, 32}) {
    std::optional<Index> index = parse_index(bytes, hash_size);
    if (index && join_shared(*index, hash_size, path.parent())) return index;
  }
  return std::nullopt;
}

std::string index_bytes(int file) {
  return stat_of(file).size <= kLargestIndex ? whole_contents(file) : "";
}

}  // namespace

bool is_git_index(const AbsolutePath& path) {
  return path.name() == "index" &&
         (path.str().find(".git/") != std::string::npos || host::try_stat(path.parent() / "HEAD"));
}

std::optional<std::vector<GitIndexEntry>> read_git_index(const AbsolutePath& index) {
  const Fd file = host::try_open(index, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file && host::is_absence(errno)) return std::vector<GitIndexEntry>();
  return file && stat_of(file.get()).is_regular() ? read_git_index(index, file.get()) : std::nullopt;
}

std::optional<std::vector<GitIndexEntry>> read_git_index(const AbsolutePath& index, int file) {
  const std::string bytes = index_bytes(file);
  std::optional<Index> loaded = load_index(bytes, index);
  if (!loaded) return std::nullopt;
  std::vector<GitIndexEntry> entries;
  entries.reserve(loaded->entries.size());
  for (IndexRecord& entry : loaded->entries) {
    if (entry.path.ends_with('/')) entry.path.pop_back();
    entries.push_back({std::move(entry.path), hex(entry.object), big_endian(entry.mode)});
  }
  return entries;
}

bool equivalent_contents(const AbsolutePath& path, int first, int second) {
  if (same_contents(first, second)) return true;
  if (!is_git_index(path)) return false;
  const std::array bytes = {index_bytes(first), index_bytes(second)};
  const std::optional<Index> one = load_index(bytes[0], path);
  const std::optional<Index> other = load_index(bytes[1], path);
  return one && other && one->entries == other->entries && one->extensions == other->extensions;
}

}  // namespace escrow::fs
