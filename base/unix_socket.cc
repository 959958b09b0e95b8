#include "base/unix_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cassert>
#include <cstring>

#include "base/error.h"
#include "base/file.h"

namespace escrow {
namespace {

constexpr size_t kMostPassedFds = 32;

struct alignas(cmsghdr) RightsBuffer {
  std::array<char, CMSG_SPACE(kMostPassedFds * sizeof(int))> bytes = {};
};

// An address holds 107 bytes, so it names the directory by a descriptor.
Fd attach(const AbsolutePath& path, int (*call)(int, const sockaddr*, socklen_t), std::string_view action,
          int flags = 0) {
  const Fd directory = open_file(path.parent(), O_PATH | O_DIRECTORY);
  const std::string short_path = fmt::format("/proc/self/fd/{}/{}", directory.get(), path.name());
  sockaddr_un address = {AF_UNIX};
  if (short_path.size() >= sizeof address.sun_path) throw system_failure(ENAMETOOLONG, path.str());
  short_path.copy(address.sun_path, short_path.size());
  Fd socket(check(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "cannot make a socket"));
  check(call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "cannot {} {}",
        action, path.str());
  return socket;
}

}  // namespace

Fd listen_at(const AbsolutePath& path) {
  ::unlink(path.c_str());
  Fd socket = attach(path, ::bind, "listen at");
  check(::listen(socket.get(), SOMAXCONN), "cannot listen at {}", path.str());
  return socket;
}

Fd connect_to(const AbsolutePath& path, int flags) {
  return attach(path, ::connect, "connect to", flags);
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends;
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

bool send_with_fds(int socket, std::string_view bytes, std::span<const Fd> fds) {
  assert(fds.size() <= kMostPassedFds);
  iovec rest = {const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
  RightsBuffer control;
  if (!fds.empty()) {
    message.msg_control = &control;
    message.msg_controllen = CMSG_SPACE(fds.size() * sizeof(int));
    cmsghdr* const rights = CMSG_FIRSTHDR(&message);
    *rights = {CMSG_LEN(fds.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    for (size_t i = 0; i < fds.size(); ++i) {
      const int fd = fds[i].get();
      std::memcpy(CMSG_DATA(rights) + i * sizeof fd, &fd, sizeof fd);
    }
  }
  while (rest.iov_len > 0) {
    const ssize_t sent = uninterrupted([&] { return ::sendmsg(socket, &message, MSG_NOSIGNAL); });
    // The descriptors that all of a user's processes have in flight count against the limit of open files.
    if (sent < 0 && errno == ETOOMANYREFS) errno = EMFILE;
    if (sent < 0) return false;
    rest = {static_cast<char*>(rest.iov_base) + sent, rest.iov_len - sent};
    message.msg_controllen = 0;
  }
  return true;
}

ssize_t receive_with_fds(int socket, std::span<char> buffer, std::vector<Fd>& fds) {
  iovec into = {buffer.data(), buffer.size()};
  RightsBuffer control;
  msghdr message = {
      .msg_iov = &into, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t size =
      uninterrupted([&] { return ::recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC); });
  if (size < 0) return size;
  if (const cmsghdr* const rights = CMSG_FIRSTHDR(&message)) {
    for (size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
      int received = -1;
      std::memcpy(&received, CMSG_DATA(rights) + offset, sizeof received);
      fds.emplace_back(received);
    }
  }
  if ((message.msg_flags & MSG_CTRUNC) == 0) return size;
  errno = EMFILE;
  return -1;
}

}  // namespace escrow
