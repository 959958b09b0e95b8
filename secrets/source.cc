#include "secrets/source.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "rules/settings_file.h"

namespace escrow::secrets {
namespace {

using From = rules::SecretBinding::From;

// A shorter value would be found by chance in other data, which scrubbing would then corrupt.
constexpr size_t kShortest = 8;
constexpr size_t kLongest = 16 << 10;

// It shares our standard error and can open the terminal, so it may ask for a passphrase. Standard input
// belongs to the sandboxed command.
pid_t start_shell(const std::string& command, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const std::array<const char*, 4> argv = {"sh", "-c", command.c_str(), nullptr};
  pid_t pid = 0;
  const int code =
      posix_spawn(&pid, "/bin/sh", &actions, &attributes, const_cast<char**>(argv.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) throw system_failure(code, "cannot run /bin/sh");
  return pid;
}

std::string output_of(const std::string& command) {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  Fd reader(ends[0]);
  const pid_t pid = start_shell(command, Fd(ends[1]).get());
  int status = 0;
  const auto reap = [&] {
    reader.reset();
    uninterrupted([&] { return ::waitpid(pid, &status, 0); });
  };
  std::string output;
  try {
    output = read_all(reader.get(), kLongest, "the output of its command");
  } catch (const Error&) {
    reap();
    throw;
  }
  reap();
  if (WIFSIGNALED(status)) fail("its command was ended by signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) fail("its command failed with exit code {}", WEXITSTATUS(status));
  return output;
}

std::optional<std::string> fetch(const rules::SecretBinding& binding) {
  if (binding.from == From::command) return output_of(binding.locator);
  if (binding.from == From::file) return read_file(AbsolutePath(binding.locator), kLongest);
  if (binding.from == From::setting) return rules::read_credential(binding.locator);
  const char* value = std::getenv(binding.locator.c_str());
  return value ? std::optional<std::string>(value) : std::nullopt;
}

std::string why_missing(const rules::SecretBinding& binding, bool exists) {
  if (binding.from == From::command) return "its command printed nothing";
  if (binding.from != From::variable) return binding.locator + (exists ? " is empty" : " does not exist");
  return fmt::format("the variable {} is {}; export it first", binding.locator, exists ? "empty" : "not set");
}

}  // namespace

std::string read_secret(const rules::SecretBinding& binding,
                        const std::map<std::string, std::string>& fallbacks) {
  try {
    std::optional<std::string> raw = fetch(binding);
    // A profile's optional key is not the project's: the agent would start to spend on another account.
    if (!raw && binding.from == From::variable && !binding.optional && fallbacks.contains(binding.locator))
      raw = fallbacks.at(binding.locator);
    std::string_view value = raw ? std::string_view(*raw) : "";
    if (value.starts_with("\xef\xbb\xbf")) value.remove_prefix(3);
    value = trim(value);
    if (value.empty() && binding.optional) return "";
    if (value.empty()) fail("{}", why_missing(binding, raw.has_value()));
    if ((value.size() < kShortest && !binding.weak) || value.size() > kLongest) {
      fail("its value must be from {} bytes to {} long", kShortest, byte_size(kLongest));
    }
    if (std::ranges::any_of(value, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
      fail("its value has several lines or a control character, so no header can carry it");
    }
    return std::string(value);
  } catch (const Error& error) {
    fail_usage("cannot read the secret {} ({}): {}", binding.name, binding.source, error.what());
  }
}

}  // namespace escrow::secrets
