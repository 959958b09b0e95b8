#include "shim/terminal/acp_relay.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <chrono>

namespace escrow::terminal {
namespace {

using acp::Opening;
using Clock = std::chrono::steady_clock;

// An editor sends `initialize` as soon as it has started the agent, but the agent may be quicker.
constexpr auto kWaitForInitialize = std::chrono::seconds(5);

// Input that is only peeked at stays readable, so nothing signals that more has come.
constexpr int kLookAgainMilliseconds = 20;

// After this long, the writer of an unfinished line may be waiting for room.
constexpr auto kLongestStall = std::chrono::seconds(1);

// Past this, answers are dropped: to wait for an agent that writes before it reads would be a deadlock.
constexpr size_t kMostUnreadAnswers = 16 << 20;

bool is_empty(int pipe) {
  int unread = 0;
  return ::ioctl(pipe, FIONREAD, &unread) == 0 && unread == 0;
}

// Passes on the blank bytes at the start of `seen`, less those `offered` before. Returns how many.
size_t offer_blanks(int pipe, std::string_view seen, size_t offered) {
  const size_t blanks = std::min({seen.find_first_not_of(acp::kBlank), seen.size(), size_t{PIPE_BUF}});
  if (blanks <= offered) return 0;
  return std::max<ssize_t>(::write(pipe, seen.substr(offered).data(), blanks - offered), 0);
}

// Moves the whole lines of `from`, and with `is_last` the rest too.
void move_editor_lines(std::string& from, size_t searched, bool is_last, std::string& to) {
  const std::string_view text = from;
  size_t start = 0;
  for (size_t end = searched; (end = text.find('\n', end)) != std::string_view::npos; start = ++end)
    to += acp::without_host_capabilities(text.substr(start, end + 1 - start));
  if (is_last) to += acp::without_host_capabilities(text.substr(start));
  from.erase(0, is_last ? from.size() : start);
}

}  // namespace

AcpRelay::AcpRelay(OnRefusal on_refusal, bool has_output, int job_ended)
    : on_refusal_(std::move(on_refusal)),
      job_ended_(job_ended),
      wake_input_(check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot relay standard input")),
      has_output_(has_output) {}

std::optional<size_t> AcpRelay::relay_input(StandardInput& input, int pipe) {
  ::fcntl(pipe, F_SETFL, O_NONBLOCK);
  size_t offered = 0;
  const Opening opening = await_opening(input, pipe, offered);
  {
    const MutexLock lock(mutex_);
    opening_ = opening;
  }
  decided_.notify_all();
  if (opening == Opening::other) {
    ::fcntl(pipe, F_SETFL, 0);
    return offered;
  }
  if (input.consume(offered)) feed_agent(input, pipe);
  return std::nullopt;
}

bool AcpRelay::has_output() {
  const MutexLock lock(mutex_);
  return has_output_;
}

// Keeps examining the input for as long as there is output, even if the agent has closed its own input:
// otherwise it could do that to switch the filter off.
Opening AcpRelay::await_opening(StandardInput& input, int pipe, size_t& offered) {
  std::string seen;
  Clock::time_point last_change;
  while (true) {
    if (offered > 0 && is_empty(pipe)) input.consume(std::exchange(offered, 0));
    const StandardInput::Ahead ahead = input.look_ahead(acp::kLongestOpening);
    if (std::string now_seen = input.taken() + ahead.bytes; now_seen != seen) {
      seen = std::move(now_seen);
      last_change = Clock::now();
    }
    const Opening opening = acp::classify_opening(seen);
    if (opening != Opening::undecided) return opening;
    if (ahead.has_ended) return Opening::other;

    offered += offer_blanks(pipe, seen, offered);
    const bool must_take = !input.taken().empty() || ahead.bytes.size() == acp::kLongestOpening;
    const bool has_stalled = Clock::now() - last_change > kLongestStall &&
                             seen.find_first_not_of(acp::kBlank) != std::string::npos;
    if (!ahead.bytes.empty() && (must_take || has_stalled)) {
      if (!input.take()) return Opening::other;
      continue;
    }
    const bool is_writing = has_output();
    std::array<pollfd, 3> events = {{{ahead.bytes.empty() ? STDIN_FILENO : -1, POLLIN},
                                     is_writing ? pollfd{wake_input_.get(), POLLIN} : pollfd{pipe, 0},
                                     {is_writing ? -1 : job_ended_, POLLIN}}};
    const int timeout = ahead.bytes.empty() ? -1 : kLookAgainMilliseconds;
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), timeout); }),
          "cannot wait for input");
    if ((events[1].revents & POLLERR) || events[2].revents) return Opening::other;
  }
}

// Only whole lines enter `sending`, so an answer never lands inside one of the editor's.
void AcpRelay::feed_agent(StandardInput& input, int pipe) {
  std::string sending;
  size_t sent = 0;
  bool has_ended = false;
  move_editor_lines(input.taken(), 0, false, sending);
  while (sent < sending.size() || !has_ended) {
    const bool is_sending = sent < sending.size();
    std::array<pollfd, 4> events = {{{pipe, static_cast<short>(is_sending ? POLLOUT : 0)},
                                     {is_sending ? -1 : STDIN_FILENO, POLLIN},
                                     {is_sending ? -1 : wake_input_.get(), POLLIN},
                                     {job_ended_, POLLIN}}};
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), -1); }),
          "cannot wait for the editor");
    if ((events[0].revents & POLLERR) || events[3].revents) return;
    if (is_sending) {
      const ssize_t count = ::write(pipe, &sending[sent], sending.size() - sent);
      if (count < 0 && errno != EAGAIN && errno != EINTR) return;
      sent += std::max<ssize_t>(count, 0);
      continue;
    }
    eventfd_t count = 0;
    ::eventfd_read(wake_input_.get(), &count);
    {
      const MutexLock lock(mutex_);
      sending = std::exchange(answers_, {});
    }
    sent = 0;
    const size_t searched = input.taken().size();
    has_ended = !input.take();
    move_editor_lines(input.taken(), searched, has_ended, sending);
  }
}

// Before the input has shown what it is, output passes at once, unless it looks like a call.
Opening AcpRelay::opening_for(std::string_view output) {
  const MutexLock lock(mutex_);
  if (opening_ != Opening::undecided || !detector_) return opening_;
  bool has_call = false;
  {
    const MutexUnlock unlock(mutex_);
    has_call = detector_->finds_call(output);
  }
  if (has_call) {
    const Clock::time_point deadline = Clock::now() + kWaitForInitialize;
    while (opening_ == Opening::undecided && decided_.wait_until(mutex_, deadline)) {
    }
    detector_.reset();
  }
  return opening_;
}

std::string_view AcpRelay::filter_output(std::string_view bytes) {
  const Opening opening = opening_for(bytes);
  if (opening == Opening::undecided) filter_.note_passed(bytes);
  if (opening != Opening::acp) return bytes;

  acp::Filtered filtered = bytes.empty() ? filter_.finish() : filter_.add(bytes);
  for (const acp::Refusal& refusal : filtered.refusals) on_refusal_(refusal);
  if (!filtered.for_agent.empty()) {
    const MutexLock lock(mutex_);
    if (answers_.size() < kMostUnreadAnswers) answers_ += filtered.for_agent;
    ::eventfd_write(wake_input_.get(), 1);
  }
  for_editor_ = std::move(filtered.for_editor);
  return for_editor_;
}

void AcpRelay::end_output() {
  const MutexLock lock(mutex_);
  has_output_ = false;
  ::eventfd_write(wake_input_.get(), 1);
}

}  // namespace escrow::terminal
