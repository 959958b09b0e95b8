#include "shim/terminal/standard_input.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

namespace escrow::terminal {
namespace {

constexpr size_t kMostTakenAtOnce = 1 << 16;

// Polled before each read: if another process reads the same input, bytes that were peeked at may be gone,
// and `read` would block.
short events_now() {
  pollfd event = {STDIN_FILENO, POLLIN | POLLRDHUP};
  ::poll(&event, 1, 0);
  return event.revents;
}

}  // namespace

StandardInput::StandardInput() {
  struct stat status = {};
  ::fstat(STDIN_FILENO, &status);
  type_ = status.st_mode & S_IFMT;
  if (type_ == S_IFIFO) copy_ = make_pipe();
}

ssize_t StandardInput::peek(char* bytes, size_t most) {
  if (type_ == S_IFSOCK) return ::recv(STDIN_FILENO, bytes, most, MSG_PEEK | MSG_DONTWAIT);
  if (type_ == S_IFREG) return ::pread(STDIN_FILENO, bytes, most, ::lseek(STDIN_FILENO, 0, SEEK_CUR));
  if (type_ != S_IFIFO) return 0;
  const ssize_t count = ::tee(STDIN_FILENO, copy_.write_end.get(), most, SPLICE_F_NONBLOCK);
  return count <= 0 ? count : ::read(copy_.read_end.get(), bytes, count);
}

StandardInput::Ahead StandardInput::look_ahead(size_t most) {
  const bool has_no_writer = type_ == S_IFREG || (events_now() & ~POLLIN);
  std::string bytes(most, '\0');
  const ssize_t count = uninterrupted([&] { return peek(bytes.data(), most); });
  const bool has_failed = count < 0 && errno != EAGAIN;
  bytes.resize(std::max<ssize_t>(count, 0));
  const bool has_ended = count == 0 || has_failed || (has_no_writer && bytes.size() < most);
  return {std::move(bytes), has_ended};
}

bool StandardInput::take() {
  if (events_now() == 0) return true;
  std::array<char, kMostTakenAtOnce> bytes;
  const ssize_t count = uninterrupted([&] { return ::read(STDIN_FILENO, bytes.data(), bytes.size()); });
  if (count <= 0) return count < 0 && errno == EAGAIN;
  taken_.append(bytes.data(), count);
  return true;
}

ssize_t StandardInput::peek_into(int pipe) {
  if (!taken_.empty()) return ::write(pipe, taken_.data(), std::min(taken_.size(), buffer_.size()));
  if (type_ == S_IFIFO) return ::tee(STDIN_FILENO, pipe, buffer_.size(), SPLICE_F_NONBLOCK);
  const ssize_t count = type_ == S_IFSOCK || type_ == S_IFREG
                            ? peek(buffer_.data(), buffer_.size())
                            : ::read(STDIN_FILENO, buffer_.data(), buffer_.size());
  return count <= 0 ? count : ::write(pipe, buffer_.data(), count);
}

bool StandardInput::consume(size_t count) {
  const size_t of_taken = std::min(count, taken_.size());
  taken_.erase(0, of_taken);
  count -= of_taken;
  if (type_ == S_IFREG) return ::lseek(STDIN_FILENO, static_cast<off_t>(count), SEEK_CUR) >= 0;
  if (count == 0 || (type_ != S_IFIFO && type_ != S_IFSOCK)) return true;
  return events_now() == 0 || ::read(STDIN_FILENO, buffer_.data(), count) >= 0;
}

}  // namespace escrow::terminal
