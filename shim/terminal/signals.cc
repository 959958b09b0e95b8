#include "shim/terminal/signals.h"

#include <sys/signalfd.h>

#include <initializer_list>

#include "base/error.h"

namespace escrow::terminal {
namespace {

sigset_t set_of(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

}  // namespace

Signals::Signals()
    : Signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP, SIGCONT}) {}

Signals::Signals(std::initializer_list<int> numbers) {
  const sigset_t relayed = set_of(numbers);
  fd_ = Fd(check(::signalfd(-1, &relayed, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch for signals"));
  ::pthread_sigmask(SIG_BLOCK, &relayed, &before_);
}

void Signals::release() {
  if (!fd_) return;
  while (next().number != 0) {
  }
  fd_.reset();
  ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

Signals::Signal Signals::next() const {
  signalfd_siginfo info = {};
  if (::read(fd(), &info, sizeof info) < 0) return {0, false};
  return {static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL};
}

bool Signals::suspend(bool whole_job) {
  const sigset_t stop = set_of({SIGTSTP});
  ::kill(whole_job ? 0 : ::getpid(), SIGTSTP);
  ::pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  ::pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  const sigset_t resumed = set_of({SIGCONT});
  const timespec no_wait = {};
  return ::sigtimedwait(&resumed, nullptr, &no_wait) == SIGCONT;
}

}  // namespace escrow::terminal
