#pragma once

#include <fmt/format.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <utility>

namespace escrow {

// The project's one way to report a failure. `what()` is meant for a person: what failed, on what, why,
// and what to do next. It may hold untrusted text, so it passes through `printable` on its way out.
// Expected outcomes on a hot path (a name that is absent, a denied request) are return values instead.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int code = 0) : std::runtime_error(message), code_(code) {}

  // The errno behind the failure, or 0.
  int code() const { return code_; }

 private:
  int code_;
};

// A failure that the caller's own input caused: a bad flag, rule or name.
class UsageError : public Error {
 public:
  explicit UsageError(const std::string& message) : Error(message, EINVAL) {}
};

// "`action`: No such file or directory"
Error system_failure(int code, std::string_view action);

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> message, Args&&... args) {
  throw UsageError(fmt::format(message, std::forward<Args>(args)...));
}

// Throws for the current errno: `fail_errno("cannot open {}", path)`.
template <typename... Args>
[[noreturn]] void fail_errno(fmt::format_string<Args...> action, Args&&... args) {
  const int code = errno;
  throw system_failure(code, fmt::format(action, std::forward<Args>(args)...));
}

// Returns a system call's result, or throws for errno when it is negative.
template <typename Result, typename... Args>
Result check(Result result, fmt::format_string<Args...> action, Args&&... args) {
  if (result < 0) fail_errno(action, std::forward<Args>(args)...);
  return result;
}

// Repeats a system call that a signal interrupted.
template <typename Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

}  // namespace escrow
