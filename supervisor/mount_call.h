#pragma once

#include <functional>
#include <string_view>

#include "base/fd.h"
#include "sandbox/mount_helper.h"
#include "session/control.h"

// The control call of `escrow mount`, which counts as a side job:
//
//   supervisor   admitted, then namespaces, with those of the sandbox
//   client       poll
//   supervisor   snapshot, with its file if the workspace's staged state has changed      any number of both
//   supervisor   notice {text}, at any point
//   supervisor   the reply, once either side has ended
namespace escrow::supervisor {

struct LiveSession;

session::ControlReply mount_call(const LiveSession& live, const session::ControlMessage& request,
                                 session::ControlConnection& client);

// Each function but `leave` throws if the session has ended.
class MountClient {
 public:
  using Notice = std::function<void(std::string_view)>;

  MountClient(const session::Session& session, Notice notice);

  // Asks for a snapshot, unless the last request is still unanswered.
  void poll();

  // Takes one message; call it when `fd` is readable. Returns a file for `fs::read_snapshot`, if one came.
  // A snapshot's contents last until the second one after it.
  Fd receive();
  int fd() { return call_.connection().fd(); }

  // Waits for the present state. Returns an empty `Fd` if that is the last snapshot's.
  Fd catch_up();

  // As `fs::MountServer::Writer::run`. The log marks what the step does as the person's.
  Fd run_inside(int file, const std::function<Fd()>& step) const;

  // If the session ran only for this, waits until it has ended.
  void leave();

 private:
  session::ControlCall call_;
  Notice notice_;
  sandbox::Namespaces namespaces_;
  bool polling_ = false;
};

}  // namespace escrow::supervisor
