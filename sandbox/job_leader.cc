#include "sandbox/job_leader.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "base/pipe.h"
#include "base/process.h"
#include "base/text.h"
#include "sandbox/confinement.h"
#include "sandbox/identity.h"
#include "sandbox/root.h"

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

void enter_directory(const char* path) {
  check(::chdir(path), "cannot enter {} in the sandbox", path);
}

// For a subreaper, which inherits the children of each process that it kills.
void kill_descendants() {
  do {
    const std::string children = read_file(AbsolutePath("/proc/thread-self/children"), 16 << 20).value_or("");
    for (const std::string_view child : split(children, ' ')) {
      if (const auto pid = parse_number(child)) ::kill(static_cast<pid_t>(*pid), SIGKILL);
    }
  } while (::waitpid(-1, nullptr, 0) > 0);
}

}  // namespace

struct JobLeader::Start {
  bool foreground;
  bool may_wait;
  mode_t umask;
  uint32_t ignored_signals;
  std::vector<char*> arguments;
  std::vector<char*> variables;
  const char* directory;
};

bool JobLeader::serve() {
  std::optional<Message> call = channel_.receive();
  if (!call) return false;
  const std::vector<int32_t>& numbers = call->numbers;
  try {
    if (call->kind == Message::Kind::open_streams) channel_.send({.fds = open_streams(numbers)});
    if (call->kind == Message::Kind::start) channel_.send(start(*call));
  } catch (const Error& error) {
    channel_.send(failure_message(error));
  }
  if (call->kind == Message::Kind::use_root) {
    root_ = std::move(call->fds.at(0));
    root_words_ = call->words;
    kills_descendants_ = true;
  }
  if (command_ <= 0) return true;
  if (call->kind == Message::Kind::signal) {
    ::kill(numbers.at(1) ? -command_ : command_, numbers.at(0));
  } else if (call->kind == Message::Kind::resume) {
    move_job(numbers.at(0));
    ::kill(-command_, SIGCONT);
  } else if (call->kind == Message::Kind::terminate) {
    kills_descendants_ = true;
    for (const int signal : {SIGTERM, SIGCONT}) ::kill(-command_, signal);
  }
  return true;
}

bool JobLeader::on_child(pid_t child, int status) const {
  if (child != command_) return false;
  if (WIFSTOPPED(status)) {
    channel_.send_if_open({Message::Kind::stopped, {WSTOPSIG(status)}});
    return false;
  }
  if (kills_descendants_) kill_descendants();
  channel_.send_if_open({Message::Kind::ended, {status}});
  return true;
}

// Made inside, the streams belong to the command's user, so /dev/stdout opens and the terminal has a name.
std::vector<Fd> JobLeader::open_streams(const std::vector<int32_t>& kinds) {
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

// Returns the master.
Fd JobLeader::open_terminal() {
  Fd master = open_file(AbsolutePath("/dev/ptmx"), O_RDWR | O_NOCTTY);
  check(::unlockpt(master.get()), "cannot unlock the sandbox's terminal");
  terminal_ = Fd(check(::ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
                       "cannot open the sandbox's terminal"));
  check(::ioctl(terminal_.get(), TIOCSCTTY, 0), "cannot take the sandbox's terminal");
  return master;
}

// The terminal goes back to the process group that had it, which may be one that the command started.
void JobLeader::move_job(bool foreground) {
  const pid_t holder = ::tcgetpgrp(terminal_.get());
  if (holder < 0 || foreground == (holder != ::getpid())) return;
  if (!foreground) {
    last_foreground_ = holder;
    ::tcsetpgrp(terminal_.get(), ::getpid());
  } else if (::tcsetpgrp(terminal_.get(), last_foreground_) < 0) {
    ::tcsetpgrp(terminal_.get(), command_);
  }
}

Message JobLeader::start(Message& call) {
  const std::span<std::string> words = call.words;
  const size_t count = call.numbers.at(1);
  const Start request = {call.numbers.at(0) != 0,
                         call.numbers.at(2) != 0,
                         static_cast<mode_t>(call.numbers.at(3)),
                         static_cast<uint32_t>(call.numbers.at(4)),
                         c_strings(words.subspan(1, count)),
                         c_strings(words.subspan(1 + count)),
                         words[0].c_str()};
  if (!root_) enter_directory(request.directory);
  std::pair<Channel, Channel> ends = Channel::make_pair();
  command_ = check(::fork(), "cannot start a process in the sandbox");
  if (command_ == 0) become_command(request, ends.second);
  ends.second = {};
  streams_ = {};

  const Channel& child = ends.first;
  Message answer = {.numbers = {0}};
  if (has_own_namespace()) {
    child.receive_answer();
    map_nested_identity(command_);
    answer.fds.push_back(open_file(AbsolutePath(fmt::format("/proc/{}/ns/user", command_)), O_RDONLY));
    child.send({});
    child.receive_answer();
  }
  if (request.may_wait) return answer;
  // The exec waits for the supervisor, which may hang up instead.
  std::array<pollfd, 2> events = {{{child.fd(), POLLIN}, {supervisor_, 0}}};
  check(uninterrupted([&] { return ::poll(events.data(), events.size(), -1); }), "cannot wait for an exec");
  if (events[0].revents == 0) fail("the run ended before the command started");
  if (const std::optional<Message> failure = child.receive()) answer.numbers = failure->numbers;
  return answer;
}

// A process can neither leave a user namespace nor trace a process outside it. That keeps the agent apart
// from the person's side jobs, although they share a user id. A job with its own root needs one in order to
// mount.
void JobLeader::enter_own_namespace(const Start& request, const Channel& leader) {
  const bool is_root = ::geteuid() == 0;
  const gid_t gid = ::getegid();
  check(::unshare(CLONE_NEWUSER | (root_ ? CLONE_NEWNS : 0)), "cannot make the command's user namespace");
  ::prctl(PR_SET_DUMPABLE, 1);  // or the leader could not write its maps
  leader.send({});
  leader.receive_answer();
  if (root_) {
    enter_other_view(root_.get(), std::span(root_words_).subspan(1), root_words_.at(0));
    enter_directory(request.directory);
  }
  if (is_root) regain_root(gid);
  drop_capabilities();
  leader.send({});
}

void JobLeader::become_command(const Start& request, const Channel& leader) {
  try {
    ::setpgid(0, 0);
    if (request.foreground) ::tcsetpgrp(terminal_.get(), ::getpid());
    for (size_t i = 0; i < streams_.size(); ++i) ::dup2(streams_[i].get(), static_cast<int>(i));
    close_descriptors_except({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, leader.fd(), root_.get()});
    if (has_own_namespace()) enter_own_namespace(request, leader);
    if (kind_ == Job::Kind::side) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      ::umask(request.umask);
      for (int signal = 1; signal < 32; ++signal)
        std::signal(signal, request.ignored_signals >> signal & 1 ? SIG_IGN : SIG_DFL);
    }
    ::prctl(PR_SET_DUMPABLE, 1);  // so that the log can name who opens the program
    ::sigprocmask(SIG_SETMASK, &signal_mask_, nullptr);
    environ = const_cast<char**>(request.variables.data());
    ::execvp(request.arguments[0], request.arguments.data());
    fail_errno("cannot run {}", request.arguments[0]);
  } catch (const Error& error) {
    if (request.may_wait) ::dprintf(STDERR_FILENO, "escrow: %s\n", printable(error.what()).c_str());
    leader.send_if_open(failure_message(error));
    ::_exit(error.code() == ENOENT ? 127 : 126);
  }
}

void lead_side_job(Channel channel) {
  try {
    const int supervisor = channel.fd();
    close_descriptors_except({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, supervisor});
    check(::setsid(), "cannot start a session in the sandbox");
    check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt a job's orphans");
    const Fd children = watch_children();
    sigset_t no_signals;
    sigemptyset(&no_signals);
    JobLeader job(Job::Kind::side, std::move(channel), supervisor, no_signals);
    while (true) {
      std::array<pollfd, 2> events = {{{job.fd(), POLLIN}, {children.get(), POLLIN}}};
      check(uninterrupted([&] { return ::poll(events.data(), events.size(), -1); }), "a job cannot wait");
      if (events[1].revents) {
        clear_child_signal(children.get());
        int status = 0;
        for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
          if (job.on_child(child, status)) ::_exit(0);  // what it left running passes to init
        }
      }
      if (events[0].revents && !job.serve()) break;
    }
    kill_descendants();
    ::_exit(0);
  } catch (const std::exception&) {
    ::_exit(1);  // init reports the job as killed
  }
}

Fd watch_children() {
  sigset_t child_signal;
  sigemptyset(&child_signal);
  sigaddset(&child_signal, SIGCHLD);
  return Fd(check(::signalfd(-1, &child_signal, SFD_CLOEXEC), "cannot watch the sandbox's processes"));
}

void clear_child_signal(int watch) {
  signalfd_siginfo signal;
  check(::read(watch, &signal, sizeof signal), "cannot read a signal in the sandbox");
}

}  // namespace escrow::sandbox
