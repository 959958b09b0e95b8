#include "shim/terminal/editor.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/error.h"
#include "session/places.h"

namespace escrow::terminal {

void run_editor(const AbsolutePath& file) {
  const std::string editor = session::variable("VISUAL").value_or(session::variable("EDITOR").value_or("vi"));
  const std::string script = editor + " \"$1\"";
  const std::array<const char*, 6> words = {"sh", "-c", script.c_str(), "sh", file.c_str(), nullptr};
  pid_t shell = 0;
  if (const int code =
          ::posix_spawn(&shell, "/bin/sh", nullptr, nullptr, const_cast<char**>(words.data()), environ))
    throw system_failure(code, "cannot run the editor");
  // Ctrl-C is the editor's.
  const sighandler_t on_interrupt = std::signal(SIGINT, SIG_IGN);
  int status = 0;
  uninterrupted([&] { return ::waitpid(shell, &status, 0); });
  std::signal(SIGINT, on_interrupt);
  if (status != 0) fail("the editor ({}) failed, so nothing was changed; $EDITOR chooses another", editor);
}

}  // namespace escrow::terminal
