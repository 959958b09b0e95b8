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

FileAudit::Process FileAudit::identify(pid_t thread) {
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
    size = read_link();
  }
  return {known.process, std::string(buffer.data(), std::max<ssize_t>(size, 0))};
}

void FileAudit::record(const Action& action, const Process& process, audit::Decision decision) {
  audit::Event event(action.type, decision);
  event.text("path", action.path.str());
  if (action.to) event.text("to", action.to->str());
  if (action.directory) event.flag("directory", true);
  if (action.exchange) event.flag("exchange", *action.exchange);
  if (process.pid != 0) event.by(process.pid, process.program);
  log_.record(event);
}

}  // namespace escrow::fs
