#include "sandbox/channel.h"

#include <sys/socket.h>

#include <array>
#include <cassert>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace escrow::sandbox {
namespace {

constexpr size_t kMaxFds = 32;

// Both ends are one binary, so this needs no version. The descriptors travel with it; the words follow.
struct Header {
  Message::Kind kind;
  uint32_t number_count;
  std::array<int32_t, 4> numbers;
  uint32_t text_size;
};

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> bytes = {};
};

}  // namespace

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends;
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket pair");
  return {Channel(Fd(ends[0])), Channel(Fd(ends[1]))};
}

void Channel::send(const Message& message) const {
  Header header = {message.kind, static_cast<uint32_t>(message.numbers.size())};
  assert(message.numbers.size() <= header.numbers.size() && message.fds.size() <= kMaxFds);
  std::copy(message.numbers.begin(), message.numbers.end(), header.numbers.begin());
  std::string bytes(sizeof header, '\0');
  for (const std::string& word : message.words) bytes.append(word).push_back('\0');
  header.text_size = bytes.size() - sizeof header;
  std::memcpy(bytes.data(), &header, sizeof header);

  iovec rest = {bytes.data(), bytes.size()};
  msghdr envelope = {.msg_iov = &rest, .msg_iovlen = 1};
  ControlBuffer control;
  if (!message.fds.empty()) {
    envelope.msg_control = &control;
    envelope.msg_controllen = CMSG_SPACE(message.fds.size() * sizeof(int));
    cmsghdr* const rights = CMSG_FIRSTHDR(&envelope);
    *rights = {CMSG_LEN(message.fds.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    for (size_t i = 0; i < message.fds.size(); ++i) {
      const int fd = message.fds[i].get();
      std::memcpy(CMSG_DATA(rights) + i * sizeof fd, &fd, sizeof fd);
    }
  }
  while (rest.iov_len > 0) {
    const ssize_t result = uninterrupted([&] { return ::sendmsg(fd(), &envelope, MSG_NOSIGNAL); });
    // The descriptors that all of a user's processes have in flight count against the limit of open files.
    if (result < 0 && errno == ETOOMANYREFS) errno = EMFILE;
    const size_t sent = check(result, "cannot reach the sandbox");
    rest = {static_cast<char*>(rest.iov_base) + sent, rest.iov_len - sent};
    envelope.msg_controllen = 0;
  }
}

std::optional<Message> Channel::receive() const {
  Header header = {};
  iovec into = {&header, sizeof header};
  ControlBuffer control;
  msghdr envelope = {
      .msg_iov = &into, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  const ssize_t size =
      uninterrupted([&] { return ::recvmsg(fd(), &envelope, MSG_WAITALL | MSG_CMSG_CLOEXEC); });
  if (size < 0 && errno != ECONNRESET) fail_errno("cannot hear the sandbox");
  if (size != sizeof header) return std::nullopt;

  Message message = {header.kind};
  if (const cmsghdr* const rights = CMSG_FIRSTHDR(&envelope)) {
    for (size_t offset = 0; CMSG_LEN(offset) < rights->cmsg_len; offset += sizeof(int)) {
      int received = -1;
      std::memcpy(&received, CMSG_DATA(rights) + offset, sizeof received);
      message.fds.emplace_back(received);
    }
  }
  const size_t number_count = std::min<size_t>(header.number_count, header.numbers.size());
  message.numbers.assign(header.numbers.begin(), header.numbers.begin() + number_count);

  std::string text(header.text_size, '\0');
  for (size_t done = 0; done < text.size();) {
    const ssize_t count = uninterrupted([&] { return ::recv(fd(), &text[done], text.size() - done, 0); });
    if (count <= 0) return std::nullopt;
    done += count;
  }
  for (const std::string_view word : split(text, '\0')) message.words.emplace_back(word);
  message.words.pop_back();
  if (envelope.msg_flags & MSG_CTRUNC)
    throw system_failure(EMFILE, "cannot take a descriptor from the sandbox");
  return message;
}

Message Channel::receive_answer() const {
  std::optional<Message> answer = receive();
  if (!answer) throw Error("the sandbox ended unexpectedly", EPIPE);
  if (answer->kind == Message::Kind::failed) throw Error(answer->words.at(0), answer->numbers.at(0));
  return std::move(*answer);
}

void Channel::shut_down() const {
  ::shutdown(fd(), SHUT_RDWR);
}

}  // namespace escrow::sandbox
