#include "sandbox/usage.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include <vector>

#include "base/file.h"
#include "base/text.h"

namespace escrow::sandbox {
namespace {

std::vector<std::string> processes_in(int proc) {
  std::vector<std::string> names = list_directory(AbsolutePath(fmt::format("/proc/self/fd/{}", proc)));
  std::erase_if(names, [](const std::string& name) { return parse_number(name).value_or(0) <= 1; });
  return names;
}

// Empty if the process has gone.
std::string table_of(int process, const char* name) {
  const Fd file(::openat(process, name, O_RDONLY | O_CLOEXEC));
  std::array<char, 4096> buffer;
  const ssize_t size = file ? ::read(file.get(), buffer.data(), buffer.size()) : 0;
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

uint64_t count_tasks(int proc) {
  uint64_t tasks = 0;
  for (const std::string& name : processes_in(proc)) {
    struct stat status = {};
    if (::fstatat(proc, (name + "/task").c_str(), &status, 0) == 0) tasks += status.st_nlink - 2;
  }
  return tasks;
}

MemoryUse measure_memory(int proc, bool exact) {
  MemoryUse use;
  uint64_t most = 0;
  for (const std::string& name : processes_in(proc)) {
    Fd process(::openat(proc, name.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    std::string table = exact ? table_of(process.get(), "smaps_rollup") : "";
    if (table.empty()) table = table_of(process.get(), "status");
    // The first key of each pair is from smaps_rollup, and the second from status.
    const auto bytes = [&](std::string_view one, std::string_view other) {
      return (table_value(table, one) + table_value(table, other)) << 10;
    };
    const uint64_t own = bytes("Pss_Anon:", "RssAnon:") + bytes("SwapPss:", "VmSwap:");
    const uint64_t shared = bytes("Pss_Shmem:", "RssShmem:");
    use.private_bytes += own;
    use.shared_bytes += shared;
    if (own + shared > most) {
      most = own + shared;
      use.largest = std::move(process);
    }
  }
  if (use.largest) use.largest_name = trim(table_of(use.largest.get(), "comm"));
  return use;
}

uint64_t table_value(std::string_view table, std::string_view key) {
  for (const std::string_view line : split(table, '\n')) {
    if (line.starts_with(key)) return parse_number(split(trim(line.substr(key.size())), ' ')[0]).value_or(0);
  }
  return 0;
}

}  // namespace escrow::sandbox
