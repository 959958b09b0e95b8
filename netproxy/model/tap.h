#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "netproxy/io/task.h"
#include "netproxy/model/watcher.h"

namespace escrow::netproxy {

// Copies what one request sends to a model for a `ModelWatcher`: its body, or each message of its WebSocket.
// It ignores any other request, and nothing that is sent makes it throw or wait. For the loop's thread.
class ModelTap {
 public:
  // `watcher` may be null.
  explicit ModelTap(ModelWatcher* watcher) : watcher_(watcher) {}

  // Call it again if the request is sent again.
  void start(const RequestHead& head, uint64_t id, const Caller& caller);

  // The piece is scrubbed, and still has its content coding.
  void sent(std::string_view piece);
  void end_message();

  void answered(int status);

  // Whether the watcher is still at work on what was sent. A reply should then wait for `settled`, so that
  // what it makes the agent write falls after the checkpoint. Few models answer that quickly.
  bool is_pending() const { return latest_ && !latest_->is_done; }
  Task<> settled();

 private:
  ModelWatcher* const watcher_;
  bool is_watching_ = false;
  RequestHead head_;
  ModelWatcher::Origin origin_;  // of the latest message
  uint64_t size_ = 0;
  std::shared_ptr<ModelWatcher::Job> unfinished_;
  std::shared_ptr<ModelWatcher::Job> latest_;
};

}  // namespace escrow::netproxy
