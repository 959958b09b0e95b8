#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/path.h"
#include "sandbox/channel.h"
#include "sandbox/exec_monitor.h"

namespace escrow::sandbox {

// What one of the command's standard streams is. None is ever a descriptor of the host's.
enum class Stream { null, terminal, pipe, with_output };

// The supervisor's ends of the command's streams.
struct OuterEnds {
  Fd terminal;  // the pty's master
  std::array<Fd, 3> pipes;
};

struct Command {
  std::vector<std::string> arguments;
  std::vector<std::string> variables;  // NAME=VALUE
  AbsolutePath directory;
  bool may_wait =
      false;  // for a person. If it then cannot start, it says so itself, and exits with 126 or 127
};

// The command could not be executed; `code()` is the errno.
class ExecError : public Error {
 public:
  using Error::Error;
};

// The supervisor's handle on a sandbox. Call `take_devices`, serve them, then `build_root`, `open_streams`
// and `start`, in that order. Everything inside ends with this object, or with this process.
class Sandbox {
 public:
  struct Devices {
    Fd fuse;
    std::vector<Fd> capture;
    Launches launches;
  };

  // What the supervisor needs in order to keep limits.
  struct Gauges {
    Fd proc;                       // the sandbox's /proc
    Fd tmp;                        // the tmpfs behind /tmp, /dev/shm and /run
    std::vector<Fd> tmp_settings;  // contexts from fspick(2), to resize it
  };

  struct News {
    bool ended;  // or else stopped
    int signal;  // that stopped or killed the command, or 0
    int exit_code;
  };

  // Forks, so call it first thing in main: before any thread starts, and before any credential is read or
  // copied out of `argv` or the environment. The namespaces are made while the caller goes on; a failure
  // to make them is thrown by `take_devices`.
  explicit Sandbox(char** argv);
  ~Sandbox() { end(); }

  Devices take_devices();
  Gauges build_root(std::vector<std::string> mounted_back);
  void limit_processes(uint64_t most);
  OuterEnds open_streams(const std::array<Stream, 3>& streams);
  void start(const Command& command, bool foreground);

  // A socket in the sandbox's network namespace. Safe from any thread, after `take_devices`.
  Fd make_socket(int family, int type);

  // A listening socket at a path in the sandbox's /run. After `build_root`.
  Fd listen(const AbsolutePath& path);

  // Init's id on the host. After `take_devices`.
  pid_t init() const { return init_; }

  // These three do nothing once the command has ended. Safe from any thread.
  void terminate_all();
  void signal(int number, bool whole_job);
  void resume(bool foreground);

  // Readable when `next_news` will not block. Nothing comes after `kill`, or if init or its parent has
  // failed; `failure` then says why.
  int news_fd() const { return news_.fd(); }
  std::optional<News> next_news();
  const std::optional<Error>& failure() const { return failure_; }

  // Kills everything inside, without waiting. Safe from any thread.
  void kill();

  // Kills everything inside and waits until it is gone. The view must still be served, or its device
  // closed: dying processes write their mapped files back.
  void end();

 private:
  Message call(const Message& message);
  void tell(const Message& message);

  std::mutex mutex_;  // one call at a time
  Channel calls_;
  Channel news_;
  pid_t child_ = -1;
  pid_t init_ = -1;
  std::atomic<bool> killed_ = false;
  std::optional<Error> failure_;
};

}  // namespace escrow::sandbox
