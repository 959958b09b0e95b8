#include "sandbox/warm_up.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/fd.h"

namespace escrow::sandbox {
namespace {

// The delay before the first listing. A command that ends sooner would gain nothing from it.
constexpr std::chrono::milliseconds kHeadStart(100);

// The wait after EBUSY, which the filesystem answers while the command is using it or the CPUs.
constexpr std::chrono::milliseconds kPause(10);

// A name costs memory in the supervisor, and a directory one of the user's inotify watches.
constexpr size_t kMostNames = 40'000;
constexpr size_t kMostDirectories = 4'000;

// Tools that search a tree pass over these.
bool is_seldom_walked(std::string_view name) {
  return name.starts_with('.') || name == "node_modules" || name == "__pycache__" || name == "target";
}

}  // namespace

WarmUp::WarmUp(std::string top) : due_(std::chrono::steady_clock::now() + kHeadStart) {
  ahead_.push_back(std::move(top));
}

int WarmUp::delay() const {
  if (ahead_.empty()) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(due_ - std::chrono::steady_clock::now());
  return std::max<int>(left.count(), 0);
}

void WarmUp::step() {
  const Fd directory(::open(ahead_.front().c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!directory && errno == EBUSY) {
    due_ = std::chrono::steady_clock::now() + kPause;
    return;
  }
  const std::string path = std::move(ahead_.front());
  ahead_.pop_front();
  if (!directory) return;
  alignas(dirent64) std::array<char, 32768> buffer;
  while (names_ < kMostNames) {
    const ssize_t size = ::getdents64(directory.get(), buffer.data(), buffer.size());
    if (size <= 0) break;
    for (ssize_t at = 0; at < size; ++names_) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      at += entry->d_reclen;
      if (entry->d_type != DT_DIR || is_seldom_walked(entry->d_name)) continue;
      if (++directories_ < kMostDirectories) ahead_.push_back(path + '/' + entry->d_name);
    }
  }
  // Listing invalidated the directory's cached access time, so fetch its attributes again.
  struct stat ignored{};
  ::fstat(directory.get(), &ignored);
  if (names_ >= kMostNames) ahead_.clear();
}

}  // namespace escrow::sandbox
