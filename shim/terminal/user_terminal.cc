#include "shim/terminal/user_terminal.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <new>

#include "base/pipe.h"
#include "base/process.h"
#include "shim/terminal/pipe_relay.h"

namespace escrow::terminal {
namespace {

bool same_modes(const termios& a, const termios& b) {
  return a.c_iflag == b.c_iflag && a.c_oflag == b.c_oflag && a.c_lflag == b.c_lflag;
}

// A description of our own reads and writes, however the stream was opened. After `su` the device may
// belong to someone else, and the stream is all there is.
Fd reopen(int stream) {
  Fd own(::open(fmt::format("/proc/self/fd/{}", stream).c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  unsigned pty_number = 0;
  // Opening a pty's master again would make a new pty.
  if (own && ::ioctl(stream, TIOCGPTN, &pty_number) < 0) return own;
  return Fd(check(::fcntl(stream, F_DUPFD_CLOEXEC, 3), "cannot use the terminal"));
}

}  // namespace

struct UserTerminal::Shared {
  bool raw = false;
  termios before = {};
  termios during = {};
  ScreenModes screen;
};

void UserTerminal::Unmap::operator()(Shared* shared) const {
  ::munmap(shared, sizeof *shared);
}

UserTerminal::UserTerminal(int stream) : terminal_(reopen(stream)) {
  void* const memory =
      ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) fail_errno("cannot share memory with the terminal's guard");
  shared_.reset(new (memory) Shared);

  Pipe lifeline = make_pipe();
  guard_ = check(::fork(), "cannot start the terminal's guard");
  if (guard_ == 0) {
    // Out of the job's group, so that a signal to the whole job spares it.
    sigset_t all;
    sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, nullptr);
    ::setpgid(0, 0);
    close_descriptors_except({fd(), lifeline.read_end.get()});
    char nothing = 0;
    if (::read(lifeline.read_end.get(), &nothing, 1) == 0) restore_everything();
    ::_exit(0);
  }
  lifeline_ = std::move(lifeline.write_end);
}

UserTerminal::~UserTerminal() {
  restore_everything();
  ::kill(guard_, SIGKILL);
  uninterrupted([&] { return ::waitpid(guard_, nullptr, 0); });
}

termios UserTerminal::settings() const {
  termios now = {};
  ::tcgetattr(fd(), &now);
  return now;
}

bool UserTerminal::in_foreground() const {
  // A terminal that is not our controlling one has no jobs as far as we are concerned.
  const pid_t holder = ::tcgetpgrp(fd());
  return holder < 0 ? errno == ENOTTY : holder == ::getpgrp();
}

void UserTerminal::make_raw(bool keep_output_processing) {
  const termios now = settings();
  if (shared_->raw && same_modes(now, shared_->during)) return;
  shared_->before = shared_->during = now;
  ::cfmakeraw(&shared_->during);
  if (keep_output_processing) shared_->during.c_oflag = now.c_oflag;
  shared_->raw = true;
  ::tcsetattr(fd(), TCSADRAIN, &shared_->during);
}

void UserTerminal::restore_settings() {
  if (shared_->raw && same_modes(settings(), shared_->during)) ::tcsetattr(fd(), TCSADRAIN, &shared_->before);
  shared_->raw = false;
}

bool UserTerminal::show(std::string_view output) {
  shared_->screen.observe(output);
  return write_through(fd(), output) == 0;
}

const ScreenModes& UserTerminal::screen() const {
  return shared_->screen;
}

void UserTerminal::restore_everything() {
  restore_settings();
  write_through(fd(), shared_->screen.undo());
  shared_->screen = {};
}

}  // namespace escrow::terminal
