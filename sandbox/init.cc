#include "sandbox/init.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "base/touch.h"
#include "base/unix_socket.h"
#include "sandbox/confinement.h"
#include "sandbox/job_leader.h"
#include "sandbox/root.h"
#include "sandbox/warm_up.h"

namespace escrow::sandbox {
namespace {

class Init {
 public:
  Init(const Channel& calls, const sigset_t& command_mask) : calls_(calls), command_mask_(command_mask) {}

  void run() {
    const Fd children = watch_children();
    while (true) {
      std::array<pollfd, 3> events = {
          {{calls_.fd(), POLLIN}, {children.get(), POLLIN}, {main_job_ ? main_job_->fd() : -1, POLLIN}}};
      const auto wait = [&] { return ::poll(events.data(), events.size(), warm_up_.delay()); };
      if (check(uninterrupted(wait), "init cannot wait") == 0) warm_up_.step();
      if (events[1].revents) clear_child_signal(children.get());
      if (events[0].revents && !serve_call()) return;
      if ((events[1].revents || terminating_) && !reap()) return;
      if (events[2].revents && main_job_ && !main_job_->serve()) return;
    }
  }

 private:
  // Returns false if the supervisor has gone.
  bool serve_call() {
    const std::optional<Message> call = calls_.receive();
    if (!call) return false;
    try {
      calls_.send(answer(*call));
    } catch (const Error& error) {
      calls_.send(failure_message(error));
    }
    return true;
  }

  Message answer(const Message& call) {
    Message reply;
    const std::vector<int32_t>& numbers = call.numbers;
    switch (call.kind) {
      case Message::Kind::build_root:
        reply.fds = enter_view(call.words);
        drop_capabilities();
        confined_ = true;
        break;
      case Message::Kind::limit_processes:
        limit_processes(numbers.at(0));
        break;
      case Message::Kind::terminate_all:
        terminating_ = true;
        for (const int signal : {SIGTERM, SIGCONT}) ::kill(-1, signal);
        break;
      case Message::Kind::make_socket:
        reply.fds.emplace_back(check(::socket(numbers.at(0), numbers.at(1) | SOCK_CLOEXEC, 0),
                                     "cannot make a socket in the sandbox"));
        break;
      case Message::Kind::listen: {
        const AbsolutePath path(call.words.at(0));
        make_directories(path.parent());
        reply.fds.push_back(listen_at(path));
        break;
      }
      case Message::Kind::open_namespaces:
        for (const char* path : {"/proc/self/ns/user", "/proc/self/ns/mnt"})
          reply.fds.push_back(open_file(AbsolutePath(path), O_RDONLY));
        break;
      case Message::Kind::warm_up:
        warm_up_ = WarmUp(call.words.at(0));
        break;
      case Message::Kind::touch:
        reply.numbers = {perform({static_cast<Touch::Kind>(numbers.at(0)), AbsolutePath(call.words.at(0)),
                                  call.words.at(1), static_cast<mode_t>(numbers.at(1))},
                                 device_of(AbsolutePath()))};
        break;
      case Message::Kind::open_job:
        reply.fds.push_back(open_job(static_cast<Job::Kind>(numbers.at(0))));
        break;
      default:
        fail("init got a message that is not a call");
    }
    return reply;
  }

  // Returns the supervisor's end of the job's channel.
  Fd open_job(Job::Kind kind) {
    if (!confined_) fail("no command can start before the sandbox is complete");
    std::pair<Channel, Channel> ends = Channel::make_pair();
    if (kind == Job::Kind::main) {
      main_job_.emplace(kind, std::move(ends.second), calls_.fd(), command_mask_);
    } else {
      const pid_t leader = check(::fork(), "cannot start a process in the sandbox");
      if (leader == 0) lead_side_job(std::move(ends.second));
      side_jobs_[leader] = std::move(ends.second);
    }
    return ends.first.release();
  }

  // Returns false if the sandbox should end.
  bool reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
      if (main_job_ && main_job_->on_child(child, status)) {
        main_job_.reset();
        main_has_ended_ = true;
      }
      const auto side_job = side_jobs_.find(child);
      if (side_job == side_jobs_.end()) continue;
      // Any process inside can signal a job's leader, and the job's client must not be left waiting.
      if (WIFSTOPPED(status)) {
        ::kill(child, SIGCONT);
        continue;
      }
      if (status != 0) side_job->second.send_if_open({Message::Kind::ended, {W_EXITCODE(0, SIGKILL)}});
      side_jobs_.erase(side_job);
    }
    // After `terminate_all`, side jobs get their time to end too.
    if (main_has_ended_) return terminating_ && !side_jobs_.empty();
    return child == 0 || !terminating_;
  }

  const Channel& calls_;
  const sigset_t command_mask_;
  bool confined_ = false;
  bool terminating_ = false;
  bool main_has_ended_ = false;
  WarmUp warm_up_;
  std::optional<JobLeader> main_job_;
  std::map<pid_t, Channel> side_jobs_;  // by the leader's id: a copy of the leader's end
};

}  // namespace

void run_init(const Channel& calls, const sigset_t& command_mask) {
  check(::setsid(), "cannot start a session in the sandbox");
  filter_system_calls();
  Init(calls, command_mask).run();
}

}  // namespace escrow::sandbox
