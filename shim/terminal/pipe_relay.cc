#include "shim/terminal/pipe_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <climits>
#include <string>

#include "base/at_exit.h"
#include "base/error.h"

namespace escrow::terminal {
namespace {

// Waits until the command has read the `offered` bytes in `pipe`, or never will, and uses up what it read.
bool await_reading(StandardInput& input, int pipe, size_t offered) {
  pollfd emptied = {pipe, POLLOUT};
  check(uninterrupted([&] { return ::poll(&emptied, 1, -1); }), "cannot wait for the command to read");
  int unread = 0;
  if (emptied.revents & POLLERR) ::ioctl(pipe, FIONREAD, &unread);
  return input.use_up(offered - std::min<size_t>(unread, offered));
}

// Ends with the input, or when the pipe has no reader left.
void feed(StandardInput& input, int pipe, AcpRelay& acp) {
  // A pipe of one buffer is writable exactly when it is empty: that tells when the command has read.
  ::fcntl(pipe, F_SETPIPE_SZ, PIPE_BUF);
  const std::optional<size_t> blanks = acp.relay_input(input, pipe);
  if (!blanks || !await_reading(input, pipe, *blanks)) return;
  while (true) {
    std::array<pollfd, 2> events = {{{STDIN_FILENO, POLLIN}, {pipe, 0}}};
    const int timeout = input.taken().empty() ? -1 : 0;
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), timeout); }),
          "cannot wait for input");
    if (events[1].revents) return;
    const ssize_t offered = input.peek_into(pipe);
    if (offered < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (offered <= 0 || !await_reading(input, pipe, offered)) return;
  }
}

// Returns the errno that kept output from `stream`, or 0. `acp` may be null.
int deliver(int pipe, int stream, AcpRelay* acp) {
  std::string buffer(1 << 16, '\0');
  while (true) {
    const ssize_t count = uninterrupted([&] { return ::read(pipe, buffer.data(), buffer.size()); });
    const std::string_view bytes(buffer.data(), std::max<ssize_t>(count, 0));
    const int code = write_through(stream, acp ? acp->filter_output(bytes) : bytes);
    if (code != 0 || count <= 0) return code;
  }
}

}  // namespace

int write_through(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      pollfd event = {fd, POLLOUT};
      ::poll(&event, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

PipeRelay::PipeRelay(std::array<Fd, 3> pipes, AcpRelay::OnRefusal on_refusal, FailureMonitor& monitor)
    : pipes_(std::move(pipes)) {
  if (pipes_[STDIN_FILENO]) {
    input_.emplace();
    acp_.emplace(std::move(on_refusal), static_cast<bool>(pipes_[STDOUT_FILENO]));
  }
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!pipes_[stream]) continue;
    threads_.push_back(monitor.start_thread("relay", "The command's streams could not be relayed",
                                            [this, stream] { relay(stream); }));
  }
}

void PipeRelay::relay(int stream) {
  // Closing it passes the end on: end of file for input, SIGPIPE for output.
  const Fd pipe = std::move(pipes_[stream]);
  if (stream == STDIN_FILENO) return feed(input_.value(), pipe.get(), acp_.value());
  AcpRelay* const acp = stream == STDOUT_FILENO && acp_ ? &*acp_ : nullptr;
  const AtExit end_output([acp] {
    if (acp) acp->end_output();
  });
  const int code = deliver(pipe.get(), stream, acp);
  if (code != 0 && code != EPIPE) output_error_ = code;
}

void PipeRelay::finish() {
  join();
  if (output_error_ != 0) throw system_failure(output_error_, "cannot write the command's output");
}

void PipeRelay::join() {
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

}  // namespace escrow::terminal
