#include "base/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"

namespace escrow {

bool run_program(std::vector<std::string> arguments, std::initializer_list<int> silenced) {
  std::vector<char*> argv(arguments.size() + 1);
  std::ranges::transform(arguments, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (const int stream : silenced)
    ::posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  pid_t child = 0;
  const int code = ::posix_spawnp(&child, arguments.at(0).c_str(), &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0) throw system_failure(code, "cannot run " + arguments[0]);
  int status = 0;
  check(uninterrupted([&] { return ::waitpid(child, &status, 0); }), "cannot wait for {}", arguments[0]);
  return status == 0;
}

}  // namespace escrow
