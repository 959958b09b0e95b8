#include "audit/log_head.h"

#include <endian.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/error.h"
#include "base/file.h"

namespace escrow::audit {
namespace {

constexpr uint64_t kHeadVersion = 1;
constexpr size_t kLargestFile = 1 << 16;

// Little-endian.
struct Head {
  uint64_t version;
  uint64_t offset;
  uint64_t events;
  std::array<char, kSha256Size> hash;
};

}  // namespace

AbsolutePath head_path(const AbsolutePath& log) {
  return log.parent() / "log.head";
}

void write_head(int file, const LogEnd& end, const AbsolutePath& log) {
  Head head = {htole64(kHeadVersion), htole64(end.offset), htole64(end.events)};
  end.hash.copy(head.hash.data(), head.hash.size());
  const ssize_t written = ::pwrite(file, &head, sizeof head, 0);
  if (written != sizeof head) {
    throw system_failure(written < 0 ? errno : ENOSPC, "cannot write " + head_path(log).str());
  }
}

std::optional<LogEnd> read_head(const AbsolutePath& log) {
  const AbsolutePath path = head_path(log);
  // A read beside a write may give half of each, but not the same halves twice.
  std::optional<std::string> bytes = read_file(path, kLargestFile);
  for (std::optional<std::string> earlier; bytes != earlier;) {
    earlier = std::exchange(bytes, read_file(path, kLargestFile));
  }
  Head head = {};
  if (!bytes || bytes->size() < sizeof head) return std::nullopt;
  std::memcpy(&head, bytes->data(), sizeof head);
  if (le64toh(head.version) > kHeadVersion) {
    fail("{} has format {}, and this escrow reads up to {}; upgrade escrow", path.str(),
         le64toh(head.version), kHeadVersion);
  }
  if (le64toh(head.version) != kHeadVersion) return std::nullopt;
  return LogEnd{static_cast<off_t>(le64toh(head.offset)), le64toh(head.events),
                std::string(head.hash.data(), head.hash.size())};
}

}  // namespace escrow::audit
