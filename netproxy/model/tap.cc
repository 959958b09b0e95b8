#include "netproxy/model/tap.h"

#include <algorithm>
#include <array>

#include "netproxy/io/readable.h"

namespace escrow::netproxy {
namespace {

// How the paths of the APIs end, at their makers and at gateways, clouds and local servers.
constexpr auto kModelPaths =
    std::to_array<std::string_view>({"/messages", "/responses", "/chat/completions", "/api/chat",
                                     ":generateContent", ":streamGenerateContent", ":rawPredict",
                                     ":streamRawPredict", "/invoke", "/invoke-with-response-stream"});

// A watcher that is stuck must not hold up the agent.
constexpr Duration kLongestSettling{2000};

bool is_for_model(const RequestHead& head) {
  std::string_view path = head.path();
  if (path.ends_with('/')) path.remove_suffix(1);
  if (head.websocket) return path.ends_with("/responses");
  return head.method == "POST" &&
         std::ranges::any_of(kModelPaths, [&](std::string_view end) { return path.ends_with(end); });
}

}  // namespace

void ModelTap::start(const RequestHead& head, uint64_t id, const Caller& caller) {
  is_watching_ = watcher_ != nullptr && is_for_model(head);
  if (!is_watching_) return;
  head_ = head;
  origin_ = {.request = id, .caller = caller};
  size_ = 0;
  unfinished_.reset();
}

void ModelTap::sent(std::string_view piece) {
  if (!is_watching_) return;
  if (!unfinished_) {
    if (head_.websocket) ++origin_.message;
    unfinished_ = std::make_shared<ModelWatcher::Job>(head_.fields, origin_);
  }
  unfinished_->append(piece);
  size_ += piece.size();
  // The server can answer as soon as it has the declared length, before the client's stream has ended.
  if (!head_.websocket && size_ == head_.length) end_message();
}

void ModelTap::end_message() {
  if (!unfinished_) return;
  latest_ = std::exchange(unfinished_, nullptr);
  watcher_->add(latest_);
}

void ModelTap::answered(int status) {
  if (latest_ && status / 100 == 2) *latest_->is_accepted = true;
}

Task<> ModelTap::settled() {
  const std::shared_ptr<ModelWatcher::Job> job = latest_;
  try {
    co_await within(kLongestSettling, until_readable(job->done.get()));
  } catch (const Error&) {
    // Out of descriptors. The reply matters more than the checkpoint.
  }
  if (latest_ == job) latest_.reset();
}

}  // namespace escrow::netproxy
