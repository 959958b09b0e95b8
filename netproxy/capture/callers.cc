#include "netproxy/capture/callers.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/handle.h"
#include "base/text.h"

namespace escrow::netproxy {
namespace {

// Processes end while they are looked at, so these three functions treat an error as not found.

std::string link_at(const std::string& path) {
  std::array<char, PATH_MAX> buffer;
  const ssize_t size = ::readlink(path.c_str(), buffer.data(), buffer.size());
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

std::vector<uint64_t> numbered_entries(const std::string& path) {
  std::vector<uint64_t> numbers;
  const Handle<DIR, ::closedir> directory(::opendir(path.c_str()));
  while (const dirent* entry = directory ? ::readdir(directory.get()) : nullptr) {
    if (const auto number = parse_number(entry->d_name)) numbers.push_back(*number);
  }
  return numbers;
}

std::string text_at(const std::string& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> buffer;
  for (ssize_t size = 0; file && (size = ::read(file.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), size);
  }
  return text;
}

}  // namespace

Caller Callers::holder_of(std::optional<ino_t> socket) {
  if (!socket) return {};
  const std::string link = fmt::format("socket:[{}]", *socket);
  bool found = last_process_ != 0 && holds(last_process_, link);
  // A list of children can skip one while another ends, so a miss gets a second look.
  for (int look = 0; look < 2 && !found; ++look) {
    found = std::ranges::any_of(processes(), [&](pid_t process) { return holds(process, link); });
  }
  return found ? describe(last_process_) : Caller();
}

Caller Callers::of_unix_connection(int accepted) const {
  ucred peer = {};
  socklen_t size = sizeof peer;
  return ::getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? describe(peer.pid) : Caller();
}

Caller Callers::describe(pid_t process) const {
  std::string program = link_at(fmt::format("/proc/{}/exe", process));
  if (program.empty()) return {};
  return {process, std::move(program), log_.is_persons(process)};
}

bool Callers::holds(pid_t process, const std::string& link) {
  const auto is_it = [&](uint64_t descriptor) {
    if (link_at(fmt::format("/proc/{}/fd/{}", process, descriptor)) != link) return false;
    last_process_ = process;
    last_descriptor_ = descriptor;
    return true;
  };
  if (process == last_process_ && (is_it(last_descriptor_) || is_it(last_descriptor_ + 1))) return true;
  const std::vector<uint64_t> descriptors = numbered_entries(fmt::format("/proc/{}/fd", process));
  return std::any_of(descriptors.rbegin(), descriptors.rend(), is_it);
}

// Parents come first: a child that has inherited a socket did not dial it.
std::vector<pid_t> Callers::processes() const {
  std::vector<pid_t> all = {init_};
  for (size_t next = 0; next < all.size(); ++next) {
    const std::string threads = fmt::format("/proc/{}/task", all[next]);
    for (const uint64_t thread : numbered_entries(threads)) {
      const std::string children = text_at(fmt::format("{}/{}/children", threads, thread));
      for (const std::string_view child : split(children, ' ')) {
        if (const auto number = parse_number(child)) all.push_back(static_cast<pid_t>(*number));
      }
    }
  }
  return all;
}

}  // namespace escrow::netproxy
