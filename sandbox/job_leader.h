#pragma once

#include <sys/types.h>

#include <array>
#include <csignal>
#include <span>
#include <string>
#include <vector>

#include "sandbox/job.h"

namespace escrow::sandbox {

// The other end of a `Job`, inside the sandbox. It plays the part of a shell: it leads a session, owns the
// terminal and starts the command in a process group of its own. Init does this for the main job. Each side
// job has a process for it, since a session has only one controlling terminal.
class JobLeader {
 public:
  // `supervisor` is a socket that hangs up when the supervisor gives up. The command gets `signal_mask`.
  JobLeader(Job::Kind kind, Channel channel, int supervisor, const sigset_t& signal_mask)
      : kind_(kind), channel_(std::move(channel)), supervisor_(supervisor), signal_mask_(signal_mask) {}

  int fd() const { return channel_.fd(); }

  // Handles one message. Returns false if the supervisor has closed the job.
  bool serve();

  // Takes a result of waitpid, and reports it if it is the command's. Returns whether the command has ended.
  bool on_child(pid_t child, int status) const;

 private:
  struct Start;

  std::vector<Fd> open_streams(const std::vector<int32_t>& kinds);
  Fd open_terminal();
  void move_job(bool foreground);
  bool has_own_namespace() const { return kind_ == Job::Kind::main || root_; }
  void enter_own_namespace(const Start& request, const Channel& leader);
  Message start(Message& call);
  [[noreturn]] void become_command(const Start& request, const Channel& leader);

  const Job::Kind kind_;
  const Channel channel_;
  const int supervisor_;
  const sigset_t signal_mask_;
  std::array<Fd, 3> streams_;
  Fd terminal_;
  pid_t command_ = 0;
  pid_t last_foreground_ = -1;
  bool kills_descendants_ = false;  // when the command ends
  Fd root_;                         // from `use_root`, with its words
  std::vector<std::string> root_words_;
};

// The life of a side job's leader, a new child of init. Expects all signals blocked.
[[noreturn]] void lead_side_job(Channel channel);

// Readable when a child has stopped or ended. SIGCHLD must be blocked.
Fd watch_children();
void clear_child_signal(int watch);

}  // namespace escrow::sandbox
