#include "shim/terminal/job.h"

#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "base/diagnostics.h"
#include "shim/terminal/messages.h"

namespace escrow::terminal {
namespace {

using sandbox::Stream;

constexpr int kKeyboardCheckMilliseconds = 200;

bool same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

std::array<Stream, 3> plan_streams() {
  std::array<Stream, 3> streams;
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

Job::Job(sandbox::Sandbox& sandbox, FailureMonitor& monitor)
    : sandbox_(sandbox), monitor_(monitor), streams_(plan_streams()) {
  const auto first = std::ranges::find(streams_, Stream::terminal);
  if (first == streams_.end()) return;
  terminal_.emplace(static_cast<int>(first - streams_.begin()));
  has_news_ = Fd(check(::eventfd(0, EFD_CLOEXEC), "cannot relay the terminal"));
}

void Job::announce(std::string line) {
  if (!has_news_) return say(line);
  const std::lock_guard lock(news_mutex_);
  news_.push_back(std::move(line));
  ::eventfd_write(has_news_.get(), 1);
}

void Job::pass_on_news() {
  eventfd_t count = 0;
  ::eventfd_read(has_news_.get(), &count);
  const std::lock_guard lock(news_mutex_);
  for (std::string& line : std::exchange(news_, {})) {
    if (terminal_) terminal_->announce(std::move(line));
  }
}

Job::Outcome Job::run(const sandbox::Command& command, AcpRelay::OnRefusal on_refusal, bool& started) {
  try {
    sandbox::OuterEnds ends = sandbox_.open_streams(streams_);
    pipes_.emplace(std::move(ends.pipes), std::move(on_refusal), monitor_);
    if (terminal_) terminal_->attach(std::move(ends.terminal));
    sandbox_.start(command, terminal_ && terminal_->take_keyboard());
    started = true;
    diagnose("the command has started");
    const Outcome outcome = wait();
    diagnose("the command has ended with {}", outcome.exit_code);
    sandbox_.end();
    if (terminal_) terminal_->drain();
    terminal_.reset();
    return outcome;
  } catch (...) {
    sandbox_.end();
    terminal_.reset();
    throw;
  }
}

void Job::end() {
  sandbox_.end();
  pipes_.reset();
}

void Job::finish_output() {
  signals_.release();
  if (pipes_) pipes_->finish();
}

Job::Outcome Job::wait() {
  while (true) {
    std::array<pollfd, 5> events = {
        {{sandbox_.news_fd(), POLLIN}, {signals_.fd(), POLLIN}, {-1}, {-1}, {has_news_.get(), POLLIN}}};
    if (terminal_) std::ranges::copy(terminal_->interests(), events.begin() + 2);
    const bool without_keyboard = terminal_ && !terminal_->has_keyboard() && !terminal_->hung_up();
    const int timeout = without_keyboard ? kKeyboardCheckMilliseconds : -1;
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), timeout); }), "cannot wait");

    if (events[4].revents) pass_on_news();
    if (events[1].revents) {
      // First, and alone: after a stop, the keyboard may no longer be ours to read.
      forward(signals_.next());
    } else if (events[0].revents) {
      const std::optional<sandbox::Sandbox::News> news = sandbox_.next_news();
      if (!news) return {128 + SIGKILL, SIGKILL};
      if (news->ended) return {news->exit_code, news->signal};
      follow_stop(news->signal);
    } else if (terminal_ && !terminal_->hung_up()) {
      terminal_->transfer({events[2], events[3]});
      if (terminal_->hung_up()) sandbox_.signal(SIGHUP, true);
      if (terminal_->keyboard_became_free()) resume();
    }
  }
}

void Job::forward(Signals::Signal signal) {
  if (signal.number == 0) return;
  if (signal.number == SIGCONT) return resume();
  if (signal.number == SIGWINCH && terminal_) return terminal_->copy_size();
  if (signal.number == SIGTSTP) asked_to_stop_ = true;
  sandbox_.signal(signal.number, signal.from_terminal || signal.number == SIGTSTP);
}

void Job::follow_stop(int signal) {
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
  resume();
}

void Job::resume() {
  sandbox_.resume(terminal_ && terminal_->take_keyboard());
}

}  // namespace escrow::terminal
