#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "base/blocking_queue.h"
#include "base/failure_monitor.h"
#include "base/fd.h"
#include "netproxy/http/message.h"
#include "netproxy/log/caller.h"
#include "netproxy/model/turn_detector.h"

namespace escrow::netproxy {

// Reads the requests to models off the event loop: on a thread that starts with the first, and in the order
// in which they were sent.
class ModelWatcher {
 public:
  struct Origin {
    uint64_t request = 0;  // its id
    uint64_t message = 0;  // on a WebSocket, which of the messages sent, from 1
    Caller caller;
  };

  // A copy of one body or WebSocket message.
  struct Job {
    Job(Fields head_fields, Origin sent_in);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    ~Job() { drop_body(); }

    // A body that is too large, alone or with those of the other jobs, is dropped.
    void append(std::string_view piece);
    void drop_body();

    const Fields fields;
    const Origin origin;
    std::string body;
    bool has_body = true;
    const std::shared_ptr<std::atomic<bool>> is_accepted = std::make_shared<std::atomic<bool>>();
    std::atomic<bool> is_done = false;
    const Fd done;  // an eventfd for the same, if one could be made
  };

  // Hears of each request on the watcher's thread. What it throws is dropped.
  using Listener = std::function<void(const Purpose& purpose, const Origin& origin)>;

  ModelWatcher(Listener listener, FailureMonitor& monitor);
  ~ModelWatcher() { finish(); }

  // For one thread, which must not touch the job's body afterwards. Never throws.
  void add(const std::shared_ptr<Job>& job);

  // Returns when all that was added has been read. Call it once the loop has ended.
  void finish();

 private:
  void read_all();
  void read(Job& job);

  const Listener listener_;
  FailureMonitor& monitor_;
  TurnDetector detector_;
  BlockingQueue<std::shared_ptr<Job>> jobs_;
  std::thread thread_;
};

}  // namespace escrow::netproxy
