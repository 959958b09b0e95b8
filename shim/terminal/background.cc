#include "shim/terminal/background.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/file.h"
#include "base/pipe.h"
#include "base/text.h"

namespace escrow::terminal {

Background::Background() {
  for (const std::string& name : list_directory(AbsolutePath("/proc/self/fd"))) {
    const int fd = static_cast<int>(parse_number(name).value_or(0));
    if (fd > STDERR_FILENO && ::fcntl(fd, F_GETFD) >= 0) inherited_.emplace_back(fd);
  }
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, waitpid reports nothing
  Pipe ready = make_pipe();
  const pid_t child = check(::fork(), "cannot start a process in the background");
  if (child == 0) {
    ready_ = std::move(ready.write_end);
    return;
  }
  ready.write_end.reset();
  if (!read_all(ready.read_end.get(), 1, "a pipe").empty()) ::_exit(0);
  int status = 0;
  check(uninterrupted([&] { return ::waitpid(child, &status, 0); }), "cannot wait for the session to start");
  ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

void Background::detach() {
  check(::setsid(), "cannot leave the terminal");
  const Fd null = open_file(AbsolutePath("/dev/null"), O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    check(::dup2(null.get(), stream), "cannot close the standard streams");
  inherited_.clear();
  write_all(ready_.get(), "+", "to the escrow that started this session");
  ready_.reset();
}

}  // namespace escrow::terminal
