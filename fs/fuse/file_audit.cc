#include "fs/fuse/file_audit.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <climits>

#include "base/fd.h"
#include "base/text.h"

namespace escrow::fs {
namespace {

constexpr size_t kMostThreads = 64;

pid_t process_of(pid_t thread, int directory) {
  constexpr std::string_view kKey = "\nTgid:\t";
  const Fd file(::openat(directory, "status", O_RDONLY | O_CLOEXEC));
  std::array<char, 512> buffer;
  const ssize_t size = file ? ::read(file.get(), buffer.data(), buffer.size()) : 0;
  std::string_view text(buffer.data(), std::max<ssize_t>(size, 0));
  const size_t at = text.find(kKey);
  if (at == std::string_view::npos) return thread;
  text.remove_prefix(at + kKey.size());
  return static_cast<pid_t>(parse_number(text.substr(0, text.find('\n'))).value_or(thread));
}

}  // namespace

audit::Process FileAudit::identify(pid_t thread) {
  if (thread == 0) return {};
  // Asked every time, since nothing tells us of an exec. Reading the link makes no request of the view.
  std::array<char, PATH_MAX> buffer;
  if (threads_.size() == kMostThreads) threads_.clear();
  Thread& known = threads_[thread];
  const auto read_link = [&] {
    return ::readlinkat(known.directory.get(), "exe", buffer.data(), buffer.size());
  };
  ssize_t size = known.directory ? read_link() : -1;
  if (size < 0) {
    known.directory.reset(::open(fmt::format("/proc/{}", thread).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    known.process = process_of(thread, known.directory.get());
    known.is_persons = log_.is_persons(thread);  // a thread never leaves its job
    size = read_link();
  }
  return {known.process, std::string(buffer.data(), std::max<ssize_t>(size, 0)), known.is_persons};
}

void FileAudit::record(const Action& action, const audit::Process& process, audit::Decision decision) {
  log_.record(audit::FileEvent{action.type, decision, action.path.str(), action.to ? action.to->str() : "",
                               action.directory, action.exchange, process});
}

}  // namespace escrow::fs
