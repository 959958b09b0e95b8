#include "fs/changes/files_in_use.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>

#include <array>
#include <climits>
#include <csignal>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "fs/overlay/host.h"

namespace escrow::fs {
namespace {

// The inode numbers in /proc/locks, whose devices are not those that `stat` gives on every disk.
std::set<uint64_t> locked_inodes() {
  std::set<uint64_t> inodes;
  const std::string text = read_file(AbsolutePath("/proc/locks"), SIZE_MAX).value_or("");
  // "1: FLOCK  ADVISORY  WRITE 763 08:01:1837 0 EOF"
  for (std::string_view line : split(text, '\n')) {
    line.remove_prefix(line.rfind(':') + 1);
    inodes.insert(parse_number(line.substr(0, line.find(' '))).value_or(0));
  }
  return inodes;
}

bool is_locked(int file) {
  struct flock range = {F_WRLCK, SEEK_SET};
  if (::fcntl(file, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK) return true;
  return ::flock(file, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

// The kernel refuses a read lease just while someone has the file open or mapped for writing. Closing the
// file gives the lease up.
bool has_writer(int file) {
  ::fcntl(file, F_SETSIG, SIGURG);  // for a writer that comes meanwhile; SIGIO would end this process
  // A network disk also refuses whatever its server has not granted.
  return ::fcntl(file, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN && !host::is_on_shared_disk(file);
}

// A rename and a change of mode keep the inode.
bool loses_inode(const Differences& differences, const AbsolutePath& path, const Difference& difference) {
  if (!difference.live() || !difference.host || !difference.host->is_regular()) return false;
  const Difference& heir = difference.to ? differences.at(*difference.to) : difference;
  return !heir.is_reference() || heir.after->origin != path;
}

// For each of `paths` that a visible process has open, its name and id.
void name_holders(std::map<AbsolutePath, std::string>& paths) {
  const auto list = [](const AbsolutePath& directory) {
    return host::try_open(directory, O_RDONLY | O_DIRECTORY) ? host::list(directory)
                                                             : std::vector<host::Name>();
  };
  for (const host::Name& process : list(AbsolutePath("/proc"))) {
    const AbsolutePath directory = AbsolutePath("/proc") / process.name;
    if (!parse_number(process.name) || ::access((directory / "fd").c_str(), R_OK) != 0) continue;
    try {
      for (const host::Name& descriptor : list(directory / "fd")) {
        std::array<char, PATH_MAX> target;
        const ssize_t size =
            ::readlink((directory / "fd" / descriptor.name).c_str(), target.data(), PATH_MAX);
        if (size <= 0 || target[0] != '/') continue;
        const auto found = paths.find(AbsolutePath(std::string_view(target.data(), size)));
        if (found == paths.end() || !found->second.empty()) continue;
        found->second = fmt::format("{} (pid {})", trim(read_file(directory / "comm", PATH_MAX).value_or("")),
                                    process.name);
      }
    } catch (const Error&) {
      // The process has ended.
    }
  }
}

}  // namespace

void contest_files_in_use(Differences& differences) {
  std::vector<Differences::value_type*> replaced;
  for (auto& each : differences) {
    if (loses_inode(differences, each.first, each.second)) replaced.push_back(&each);
  }
  if (replaced.empty()) return;
  const std::set<uint64_t> locked = locked_inodes();
  in_parallel(replaced.size(), [&](size_t begin, size_t end) {
    for (auto* each : std::span(replaced).subspan(begin, end - begin)) {
      auto& [path, difference] = *each;
      const Fd file = host::try_open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
      difference.in_use = file && ((locked.contains(difference.host->inode) && is_locked(file.get())) ||
                                   has_writer(file.get()));
    }
  });

  std::map<AbsolutePath, std::string> holders;
  for (const auto* each : replaced) {
    if (each->second.in_use) holders[each->first];
  }
  if (!holders.empty()) name_holders(holders);
  for (const auto& [path, holder] : holders) {
    Difference& difference = differences.at(path);
    difference.contest(fmt::format(
        "{}{}{} has it locked or open for writing, and its later writes would be lost", difference.conflict,
        difference.conflict.empty() ? "" : "; ", holder.empty() ? "a process of yours" : holder));
  }
}

}  // namespace escrow::fs
