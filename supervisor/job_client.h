#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "sandbox/job.h"
#include "supervisor/job_protocol.h"

namespace escrow::supervisor {

// The client's side of job_protocol.h. Destroying it while the command runs kills the job.
class JobClient {
 public:
  struct OuterEnds {
    Fd terminal;              // the pty's master
    std::array<Fd, 3> pipes;  // by stream number
  };

  // Starts a job in a running session. Throws an error with ENOENT, ECONNREFUSED or ECONNRESET if the
  // session is not running, or is just starting or ending.
  JobClient(const session::Session& session, const ExecRequest& request);

  // For a job that the supervisor serves on the other end of `socket`.
  JobClient(const session::Session& session, Fd socket);

  // Receives lines for the person, during the three calls that wait.
  void on_notice(std::function<void(std::string)> show) { show_ = std::move(show); }

  // Call these in this order. Each waits for the supervisor, and has no result if the job has ended.
  std::optional<OuterEnds> open_streams(const sandbox::Streams& streams);
  bool start(bool foreground);

  void signal(int number, bool whole_group);
  void resume(bool foreground);

  // Readable when `receive` will not block. That takes one event, and returns the signal if the command has
  // stopped.
  int fd() const { return call_->connection().fd(); }
  std::optional<int> receive();

  // Set once the job has ended.
  const std::optional<JobEnd>& end() const { return end_; }

  // If the session ran only for this job, waits until it has ended too.
  void await_session_end() const;

 private:
  std::optional<session::ControlMessage> next_event();
  std::optional<session::ControlMessage> await(std::string_view event);

  std::string session_name_;
  std::unique_ptr<session::ControlCall> call_;
  std::function<void(std::string)> show_;
  std::optional<JobEnd> end_;
  Fd session_end_;
};

// Waits until the descriptor with which a supervisor answers `stop` is readable.
void await_end_notice(int fd);

}  // namespace escrow::supervisor
