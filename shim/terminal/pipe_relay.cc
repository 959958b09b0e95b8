#include "shim/terminal/pipe_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <climits>
#include <string>

#include "base/at_exit.h"
#include "base/error.h"

namespace escrow::terminal {
namespace {

size_t unread_bytes(int pipe) {
  int count = 0;
  ::ioctl(pipe, FIONREAD, &count);
  return count;
}

// Waits until the command has read the `offered` bytes in `pipe`, or never will, and consumes from `input`
// what it read. Returns whether it may read more.
bool await_reading(StandardInput& input, int pipe, size_t offered, int job_ended) {
  std::array<pollfd, 2> events = {{{pipe, POLLOUT}, {job_ended, POLLIN}}};
  check(uninterrupted([&] { return ::poll(events.data(), events.size(), -1); }),
        "cannot wait for the command to read");
  const bool has_ended = (events[0].revents & POLLERR) || events[1].revents;
  return input.consume(offered - (has_ended ? std::min(unread_bytes(pipe), offered) : 0)) && !has_ended;
}

// Ends with the input or the job, or when the pipe has no reader left.
void feed(StandardInput& input, int pipe, AcpRelay& acp, int job_ended) {
  // A pipe of one buffer is writable exactly when it is empty: that tells when the command has read.
  ::fcntl(pipe, F_SETPIPE_SZ, PIPE_BUF);
  const std::optional<size_t> blanks = acp.relay_input(input, pipe);
  if (!blanks || !await_reading(input, pipe, *blanks, job_ended)) return;
  while (true) {
    std::array<pollfd, 3> events = {{{STDIN_FILENO, POLLIN}, {pipe, 0}, {job_ended, POLLIN}}};
    const int timeout = input.taken().empty() ? -1 : 0;
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), timeout); }),
          "cannot wait for input");
    if (events[1].revents || events[2].revents) return;
    const ssize_t offered = input.peek_into(pipe);
    if (offered < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (offered <= 0 || !await_reading(input, pipe, offered, job_ended)) return;
  }
}

// Returns the errno that kept output from `stream`, or 0. `acp` may be null.
int deliver(int pipe, int stream, AcpRelay* acp, int job_ended) {
  std::string buffer(1 << 16, '\0');
  std::optional<size_t> left;  // of what was in the pipe when the job ended
  while (true) {
    std::array<pollfd, 2> events = {{{pipe, POLLIN}, {job_ended, POLLIN}}};
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), -1); }), "cannot wait for output");
    if (!left && events[1].revents) left = unread_bytes(pipe);
    const size_t most = std::min(buffer.size(), left.value_or(SIZE_MAX));
    const ssize_t count = uninterrupted([&] { return ::read(pipe, buffer.data(), most); });
    const std::string_view bytes(buffer.data(), std::max<ssize_t>(count, 0));
    if (left) *left -= bytes.size();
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
    : pipes_(std::move(pipes)),
      job_ended_(check(::eventfd(0, EFD_CLOEXEC), "cannot relay the command's streams")) {
  if (pipes_[STDIN_FILENO]) {
    input_.emplace();
    acp_.emplace(std::move(on_refusal), static_cast<bool>(pipes_[STDOUT_FILENO]), job_ended_.get());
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
  if (stream == STDIN_FILENO) return feed(input_.value(), pipe.get(), acp_.value(), job_ended_.get());
  AcpRelay* const acp = stream == STDOUT_FILENO && acp_ ? &*acp_ : nullptr;
  const AtExit end_output([acp] {
    if (acp) acp->end_output();
  });
  const int code = deliver(pipe.get(), stream, acp, job_ended_.get());
  if (code != 0 && code != EPIPE) output_error_ = code;
}

void PipeRelay::finish() {
  join();
  if (output_error_ != 0) throw system_failure(output_error_, "cannot write the command's output");
}

void PipeRelay::join() {
  ::eventfd_write(job_ended_.get(), 1);
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

}  // namespace escrow::terminal
