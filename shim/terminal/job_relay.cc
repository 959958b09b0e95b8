#include "shim/terminal/job_relay.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "base/at_exit.h"
#include "shim/terminal/messages.h"

namespace escrow::terminal {
namespace {

using sandbox::Stream;
using supervisor::JobClient;

constexpr int kKeyboardCheckMilliseconds = 200;

bool same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

sandbox::Streams plan_streams() {
  sandbox::Streams streams;
  std::array<struct stat, 3> files = {};
  const struct stat* terminal = nullptr;
  for (const int i : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    check(::fstat(i, &files[i]), "cannot examine standard stream {}", i);
    if (S_ISCHR(files[i].st_mode) && files[i].st_rdev == makedev(1, 3)) {
      streams[i] = Stream::null;
    } else if (::isatty(i) && (!terminal || same_file(*terminal, files[i]) || ::tcgetsid(i) == ::getsid(0))) {
      streams[i] = Stream::terminal;
      terminal = &files[i];
    } else if (i == STDERR_FILENO && same_file(files[i], files[STDOUT_FILENO])) {
      streams[i] = Stream::with_output;  // one pipe keeps the order of 2>&1
    } else {
      streams[i] = Stream::pipe;
    }
  }
  return streams;
}

}  // namespace

JobRelay::JobRelay(FailureMonitor& monitor) : monitor_(monitor), streams_(plan_streams()) {
  const auto first = std::ranges::find(streams_, Stream::terminal);
  if (first != streams_.end()) terminal_.emplace(static_cast<int>(first - streams_.begin()));
}

void JobRelay::run(JobClient& job, AcpRelay::OnRefusal on_refusal) {
  const AtExit restore_terminal([this] { terminal_.reset(); });
  job.on_notice([this](std::string line) { terminal_ ? terminal_->announce(std::move(line)) : say(line); });
  std::optional<JobClient::OuterEnds> ends = job.open_streams(streams_);
  if (!ends) return;
  pipes_.emplace(std::move(ends->pipes), std::move(on_refusal), monitor_);
  if (terminal_) terminal_->attach(std::move(ends->terminal));
  if (job.start(take_keyboard())) wait(job);
  if (terminal_) terminal_->drain();
}

void JobRelay::finish_output() {
  signals_.release();
  if (pipes_) pipes_->finish();
}

void JobRelay::wait(JobClient& job) {
  while (!job.end()) {
    std::array<pollfd, 4> events = {{{job.fd(), POLLIN}, {signals_.fd(), POLLIN}, {-1}, {-1}}};
    if (terminal_) std::ranges::copy(terminal_->interests(), events.begin() + 2);
    const bool without_keyboard = terminal_ && !terminal_->has_keyboard() && !terminal_->hung_up();
    const int timeout = without_keyboard ? kKeyboardCheckMilliseconds : -1;
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), timeout); }), "cannot wait");

    if (events[1].revents) {
      // Signals come first and need a new poll: after a stop, another job may have the keyboard.
      forward(job, signals_.next());
    } else if (events[0].revents) {
      if (const std::optional<int> signal = job.receive()) follow_stop(job, *signal);
    } else if (terminal_ && !terminal_->hung_up()) {
      terminal_->transfer({events[2], events[3]});
      if (terminal_->hung_up()) job.signal(SIGHUP, true);
      if (terminal_->keyboard_became_free()) job.resume(take_keyboard());
    }
  }
}

void JobRelay::forward(JobClient& job, Signals::Signal signal) {
  if (signal.number == 0) return;
  if (signal.number == SIGCONT) return job.resume(take_keyboard());
  if (signal.number == SIGWINCH && terminal_) return terminal_->copy_size();
  if (signal.number == SIGTSTP) asked_to_stop_ = true;
  job.signal(signal.number, signal.from_terminal || signal.number == SIGTSTP);
}

void JobRelay::follow_stop(JobClient& job, int signal) {
  const bool asked = std::exchange(asked_to_stop_, false);
  if (!terminal_ || terminal_->hung_up()) {
    // With no shell to continue escrow, a command that stops itself must not stop its supervisor.
    if (!asked) return;
    Signals::suspend(false);
  } else if (signal == SIGTTIN || signal == SIGTTOU) {
    terminal_->want_keyboard();
    // A background job that no shell can bring forward will never get the keyboard.
    if (!terminal_->take_keyboard() && !Signals::suspend(true)) terminal_->hang_up();
  } else {
    // In raw mode Ctrl-Z reached the command alone, and the rest of the user's job must stop too.
    const bool whole_job = terminal_->has_keyboard() && !asked;
    terminal_->drain();
    terminal_->release_keyboard();
    Signals::suspend(whole_job);
  }
  job.resume(take_keyboard());
}

bool JobRelay::take_keyboard() {
  return terminal_ && terminal_->take_keyboard();
}

}  // namespace escrow::terminal
