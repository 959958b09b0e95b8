#pragma once

#include <sys/types.h>

#include <optional>
#include <unordered_map>

#include "audit/sink.h"
#include "base/fd.h"
#include "base/path.h"

namespace escrow::fs {

// Something that a process did to a file, or tried to.
struct Action {
  audit::Type type;
  AbsolutePath path;
  std::optional<AbsolutePath> to;  // of a rename
  bool directory = false;
  std::optional<bool> exchange;  // of a rename
};

// Puts a name to the threads that make requests, and logs what they do. Not safe for several threads.
class FileAudit {
 public:
  explicit FileAudit(audit::Sink& log) : log_(log) {}

  // `thread` is an id on the host, and waits for its request's answer.
  audit::Process identify(pid_t thread);

  void record(const Action& action, const audit::Process& process, audit::Decision decision);

 private:
  struct Thread {
    Fd directory;  // in /proc; it stays with this thread should its id be used again
    pid_t process = 0;
    bool is_persons = false;
  };

  audit::Sink& log_;
  std::unordered_map<pid_t, Thread> threads_;
};

}  // namespace escrow::fs
