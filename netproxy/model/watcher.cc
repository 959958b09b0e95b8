#include "netproxy/model/watcher.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <array>
#include <vector>

#include "base/diagnostics.h"
#include "base/text.h"
#include "netproxy/http/coding.h"
#include "netproxy/model/conversation.h"

namespace escrow::netproxy {
namespace {

// These limits are apart from `BufferShare`, whose end makes requests fail.
constexpr size_t kMostCopiedBytes = 64 << 20;
constexpr size_t kMostWaitingJobs = 64;

std::atomic<size_t>& copied_bytes() {
  static std::atomic<size_t> bytes = 0;
  return bytes;
}

// A process that waits for its reply is still there.
std::vector<pid_t> lineage_of(pid_t process) {
  constexpr size_t kLongestLineage = 64;
  constexpr std::string_view kKey = "\nPPid:\t";
  std::vector<pid_t> lineage;
  while (process > 1 && process != ::getpid() && lineage.size() < kLongestLineage) {
    lineage.push_back(process);
    const Fd file(::open(fmt::format("/proc/{}/status", process).c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 512> buffer;
    const ssize_t size = file ? ::read(file.get(), buffer.data(), buffer.size()) : 0;
    std::string_view text(buffer.data(), std::max<ssize_t>(size, 0));
    const size_t at = text.find(kKey);
    if (at == std::string_view::npos) break;
    text.remove_prefix(at + kKey.size());
    process = static_cast<pid_t>(parse_number(text.substr(0, text.find('\n'))).value_or(0));
  }
  return lineage;
}

}  // namespace

ModelWatcher::Job::Job(Fields head_fields, Origin sent_in)
    : fields(std::move(head_fields)), origin(std::move(sent_in)), done(::eventfd(0, EFD_CLOEXEC)) {}

void ModelWatcher::Job::append(std::string_view piece) {
  if (body.size() + piece.size() > kLargestModelRequest || copied_bytes() + piece.size() > kMostCopiedBytes)
    drop_body();
  if (!has_body) return;
  body += piece;
  copied_bytes() += piece.size();
}

void ModelWatcher::Job::drop_body() {
  copied_bytes() -= body.size();
  std::string().swap(body);
  has_body = false;
}

ModelWatcher::ModelWatcher(Listener listener, FailureMonitor& monitor)
    : listener_(std::move(listener)), monitor_(monitor), jobs_(kMostWaitingJobs) {}

void ModelWatcher::add(const std::shared_ptr<Job>& job) {
  try {
    if (!thread_.joinable())
      thread_ = monitor_.start_thread("turns", "Turns could not be told apart", [this] { read_all(); });
    if (!jobs_.push(job)) fail("too many wait already");
  } catch (const std::exception& error) {
    diagnose("a request to a model is not read: {}", error.what());
    job->drop_body();
    job->is_done = true;
  }
}

void ModelWatcher::finish() {
  jobs_.close();
  if (thread_.joinable()) thread_.join();
}

void ModelWatcher::read_all() {
  while (const std::shared_ptr<Job> job = jobs_.pop().value_or(nullptr)) {
    try {
      read(*job);
    } catch (const std::exception& error) {
      diagnose("a request to a model has ended no step: {}", error.what());
    }
    job->is_done = true;
    ::eventfd_write(job->done.get(), 1);
  }
}

void ModelWatcher::read(Job& job) {
  const std::optional<std::string> plain = unpacked(job.fields, job.body, kLargestModelRequest);
  const std::optional<Conversation> conversation = read_conversation(plain ? *plain : job.body);
  job.drop_body();
  Purpose purpose;
  if (conversation) {
    const Caller& caller = job.origin.caller;
    purpose = detector_.classify(
        {*conversation, job.fields, lineage_of(caller.pid), caller.program, job.is_accepted});
  }
  listener_(purpose, job.origin);
}

}  // namespace escrow::netproxy
