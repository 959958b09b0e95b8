#include "sandbox/init.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <span>

#include "base/error.h"
#include "base/file.h"
#include "base/pipe.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "sandbox/confinement.h"
#include "sandbox/root.h"
#include "sandbox/sandbox.h"
#include "sandbox/warm_up.h"

namespace escrow::sandbox {
namespace {

std::vector<char*> c_strings(std::span<std::string> words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

Fd duplicate(const Fd& fd) {
  return Fd(check(::fcntl(fd.get(), F_DUPFD_CLOEXEC, 3), "cannot duplicate a descriptor"));
}

class Init {
 public:
  Init(const Channel& calls, const Channel& news, const sigset_t& command_mask)
      : calls_(calls), news_(news), command_mask_(command_mask) {}

  Message answer(Message call) {
    Message reply;
    const std::vector<int32_t>& numbers = call.numbers;
    switch (call.kind) {
      case Message::Kind::build_root:
        reply.fds = enter_view(call.words);
        drop_capabilities();
        confined_ = true;
        break;
      case Message::Kind::limit_processes:
        limit_processes(numbers.at(0));
        break;
      case Message::Kind::terminate_all:
        for (const int signal : {SIGTERM, SIGCONT}) ::kill(-1, signal);
        break;
      case Message::Kind::make_socket:
        reply.fds.emplace_back(check(::socket(numbers.at(0), numbers.at(1) | SOCK_CLOEXEC, 0),
                                     "cannot make a socket in the sandbox"));
        break;
      case Message::Kind::listen: {
        const AbsolutePath path(call.words.at(0));
        make_directories(path.parent());
        reply.fds.push_back(listen_at(path));
        break;
      }
      case Message::Kind::open_streams:
        reply.fds = open_streams(numbers);
        break;
      case Message::Kind::start:
        reply.numbers = {start(call.words, numbers.at(1), numbers.at(0), numbers.at(2))};
        warm_up = WarmUp(call.words.at(0));
        break;
      case Message::Kind::signal:
        ::kill(numbers.at(1) ? -command_ : command_, numbers.at(0));
        break;
      case Message::Kind::resume:
        move_job(numbers.at(0));
        ::kill(-command_, SIGCONT);
        break;
      default:
        fail("init got a message that is not a call");
    }
    return reply;
  }

  // Returns whether the command has ended.
  bool reap() const {
    int status = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      if (child != command_) continue;
      if (!WIFSTOPPED(status)) {
        news_.send({Message::Kind::ended, {status}});
        return true;
      }
      news_.send({Message::Kind::stopped, {WSTOPSIG(status)}});
    }
    return false;
  }

  WarmUp warm_up;

 private:
  // Made in here, they belong to the command's user, so /dev/stdout opens and the terminal has a name.
  std::vector<Fd> open_streams(const std::vector<int32_t>& kinds) {
    std::vector<Fd> outer_ends;
    for (size_t i = 0; i < streams_.size(); ++i) {
      switch (static_cast<Stream>(kinds.at(i))) {
        case Stream::null:
          streams_[i] = open_file(AbsolutePath("/dev/null"), O_RDWR);
          break;
        case Stream::terminal:
          if (!terminal_) outer_ends.insert(outer_ends.begin(), open_terminal());
          streams_[i] = duplicate(terminal_);
          break;
        case Stream::pipe: {
          Pipe pipe = make_pipe();
          streams_[i] = std::move(i == STDIN_FILENO ? pipe.read_end : pipe.write_end);
          outer_ends.push_back(std::move(i == STDIN_FILENO ? pipe.write_end : pipe.read_end));
          break;
        }
        case Stream::with_output:
          streams_[i] = duplicate(streams_[STDOUT_FILENO]);
          break;
      }
    }
    return outer_ends;
  }

  // Returns the master. Init leads the terminal's session as a shell would, and the command is its job.
  Fd open_terminal() {
    Fd master = open_file(AbsolutePath("/dev/ptmx"), O_RDWR | O_NOCTTY);
    check(::unlockpt(master.get()), "cannot unlock the sandbox's terminal");
    terminal_ = Fd(check(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
                         "cannot open the sandbox's terminal"));
    check(::ioctl(terminal_.get(), TIOCSCTTY, 0), "cannot take the sandbox's terminal");
    return master;
  }

  // The terminal goes back to the group that had it, which may be a job of the command's own.
  void move_job(bool foreground) {
    const pid_t holder = ::tcgetpgrp(terminal_.get());
    if (holder < 0 || foreground == (holder != ::getpid())) return;
    if (!foreground) {
      last_holder_ = holder;
      ::tcsetpgrp(terminal_.get(), ::getpid());
    } else if (::tcsetpgrp(terminal_.get(), last_holder_) < 0) {
      ::tcsetpgrp(terminal_.get(), command_);
    }
  }

  // Returns the errno of exec, or 0.
  int start(std::span<std::string> words, size_t argument_count, bool foreground, bool may_wait) {
    if (!confined_) fail("the command cannot start before the sandbox is complete");
    check(::chdir(words[0].c_str()), "cannot enter {} in the sandbox", words[0]);
    std::vector<char*> arguments = c_strings(words.subspan(1, argument_count));
    std::vector<char*> variables = c_strings(words.subspan(1 + argument_count));
    Pipe outcome = make_pipe();

    command_ = check(::fork(), "cannot start a process in the sandbox");
    if (command_ == 0) {
      ::setpgid(0, 0);
      if (foreground) ::tcsetpgrp(terminal_.get(), ::getpid());
      for (size_t i = 0; i < streams_.size(); ++i) ::dup2(streams_[i].get(), static_cast<int>(i));
      ::prctl(PR_SET_DUMPABLE, 1);  // so that the log can name who opens the program
      ::sigprocmask(SIG_SETMASK, &command_mask_, nullptr);
      environ = variables.data();
      ::execvp(arguments[0], arguments.data());
      const int code = errno;
      if (may_wait) {
        ::dprintf(STDERR_FILENO, "escrow: cannot run %s: %s\n", printable(words[1]).c_str(),
                  std::strerror(code));
        ::_exit(code == ENOENT ? 127 : 126);
      }
      ::_exit(::write(outcome.write_end.get(), &code, sizeof code) > 0 ? 127 : 125);
    }
    streams_ = {};
    if (may_wait) return 0;
    outcome.write_end.reset();
    // The exec waits for the supervisor, which may hang up instead.
    std::array<pollfd, 2> events = {{{outcome.read_end.get(), POLLIN}, {calls_.fd(), 0}}};
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), -1); }), "init cannot wait");
    if (events[0].revents == 0) fail("the run ended before the command started");
    int code = 0;
    check(::read(outcome.read_end.get(), &code, sizeof code), "cannot learn whether the command started");
    return code;
  }

  const Channel& calls_;
  const Channel& news_;
  const sigset_t command_mask_;
  bool confined_ = false;
  std::array<Fd, 3> streams_;
  Fd terminal_;
  pid_t command_ = 0;
  pid_t last_holder_ = -1;
};

}  // namespace

void run_init(const Channel& calls, const Channel& news, const sigset_t& command_mask) {
  check(::setsid(), "cannot start a session in the sandbox");
  filter_system_calls();
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  const Fd children(
      check(::signalfd(-1, &child_signal, SFD_CLOEXEC), "cannot watch the sandbox's processes"));

  Init init(calls, news, command_mask);
  while (true) {
    std::array<pollfd, 2> events = {{{calls.fd(), POLLIN}, {children.get(), POLLIN}}};
    const auto wait = [&] { return ::poll(events.data(), events.size(), init.warm_up.delay()); };
    if (check(uninterrupted(wait), "init cannot wait") == 0) init.warm_up.step();
    if (events[1].revents) {
      signalfd_siginfo signal;
      check(::read(children.get(), &signal, sizeof signal), "init cannot read a signal");
      if (init.reap()) return;
    }
    if (events[0].revents) {
      std::optional<Message> call = calls.receive();
      if (!call) return;
      try {
        calls.send(init.answer(std::move(*call)));
      } catch (const Error& error) {
        calls.send(failure_message(error));
      }
    }
  }
}

Message failure_message(const std::exception& error) {
  const auto* const ours = dynamic_cast<const Error*>(&error);
  return {Message::Kind::failed, {ours ? ours->code() : 0}, {error.what()}};
}

}  // namespace escrow::sandbox
