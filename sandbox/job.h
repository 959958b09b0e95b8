#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/path.h"
#include "sandbox/channel.h"

namespace escrow::sandbox {

// What one of a command's standard streams is. None is ever a descriptor of the host's.
enum class Stream { null, terminal, pipe, with_output };
using Streams = std::array<Stream, 3>;

struct Command {
  std::vector<std::string> arguments;
  std::vector<std::string> variables;  // NAME=VALUE
  AbsolutePath directory;

  // The exec may wait for an approval, so `start` does not wait for it. If it then fails, the process prints
  // the reason itself and exits with 126 or 127.
  bool may_wait = false;

  // Only for a side job. The main job inherits these from the supervisor.
  mode_t umask = 022;
  uint32_t ignored_signals = 0;  // bit N is signal N
};

// The supervisor's handle on one command in the sandbox, with its own streams and process group. Call
// `open_streams`, then `start`. Destroying it while the command runs kills all of the job's processes.
// For one thread at a time.
class Job {
 public:
  enum class Kind {
    main,  // the command of `escrow run`. The sandbox ends with it
    side,  // one of `escrow exec`. The main job's processes cannot trace it or open its descriptors
  };

  struct Started {
    int error;          // the errno of exec, or 0
    Fd user_namespace;  // if it has its own. Each of its processes is in this one, or in one nested in it
  };

  struct Event {
    bool ended;  // or else stopped
    int signal;  // that stopped or killed the command, or 0
    int exit_code;
  };

  explicit Job(Channel channel) : channel_(std::move(channel)) {}

  // Before a side job starts: gives it `root`, from `Sandbox::mount_another_view`, in place of the sandbox's
  // view, and a /tmp and /dev/shm of its own. All of its processes are killed when its command ends.
  void use_root(Fd root, std::vector<std::string> mounted_back, std::optional<uint64_t> tmp_size);

  // Returns the outer ends: the pty's master if there is one, then the pipes in the order of their streams.
  std::vector<Fd> open_streams(const Streams& streams);
  Started start(const Command& command, bool foreground);

  // These three do nothing once the command has ended.
  void signal(int number, bool whole_group);
  void resume(bool foreground);
  // Sends SIGTERM to the command's process group. When the command ends, the job's other processes are
  // killed.
  void terminate();

  // Readable when `next_event` will not block. That returns nothing if the sandbox has ended.
  int fd() const { return channel_.fd(); }
  std::optional<Event> next_event();

 private:
  Channel channel_;
};

}  // namespace escrow::sandbox
