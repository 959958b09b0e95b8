#include "netproxy/gate/hold_queue.h"

#include <sys/eventfd.h>

#include <future>

#include "netproxy/io/readable.h"

namespace escrow::netproxy {
namespace {

constexpr size_t kMostJobs = 1000;
constexpr size_t kMostBytes = 256 << 20;

}  // namespace

// Shared by the thread and the task that waits, since either may be done with it first.
struct HoldQueue::Job {
  BufferedRequest buffered;
  std::vector<Reason> reasons;
  Fd done;
  std::promise<std::string> id;
};

Task<std::string> HoldQueue::add(BufferedRequest buffered, std::vector<Reason> reasons) {
  const std::shared_ptr<Job> job = enqueue(std::move(buffered), std::move(reasons));
  co_await until_readable(job->done.get());
  co_return job->id.get_future().get();
}

std::shared_ptr<HoldQueue::Job> HoldQueue::enqueue(BufferedRequest buffered, std::vector<Reason> reasons) {
  Fd done(check(::eventfd(0, EFD_CLOEXEC), "cannot hold a request"));
  const MutexLock lock(mutex_);
  if (jobs_.size() == kMostJobs || bytes_ + buffered.body.size() > kMostBytes)
    throw Refusal(403, audit::Reason::full, "too many requests are on their way to the outbox");
  if (!thread_.joinable()) thread_ = std::thread([this] { store_all(); });
  bytes_ += buffered.body.size();
  changed_.notify_one();
  return jobs_.emplace_back(
      std::make_shared<Job>(Job{std::move(buffered), std::move(reasons), std::move(done)}));
}

void HoldQueue::finish() {
  {
    const MutexLock lock(mutex_);
    finishing_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void HoldQueue::store_all() {
  const MutexLock lock(mutex_);
  while (true) {
    while (!finishing_ && jobs_.empty()) changed_.wait(mutex_);
    if (jobs_.empty()) return;
    const std::shared_ptr<Job> job = std::move(jobs_.front());
    jobs_.pop_front();
    bytes_ -= job->buffered.body.size();
    const MutexUnlock unlock(mutex_);
    try {
      job->id.set_value(approver_->hold(std::move(job->buffered), std::move(job->reasons)));
    } catch (const std::exception&) {
      job->id.set_exception(std::current_exception());
    }
    ::eventfd_write(job->done.get(), 1);
  }
}

}  // namespace escrow::netproxy
