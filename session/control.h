#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <string>
#include <string_view>
#include <thread>

#include "base/failure_monitor.h"
#include "base/fd.h"
#include "session/session.h"

// How another escrow command speaks to a running session: one request and one reply over a socket in the
// session's directory, which only this user can enter and which the sandbox cannot see.
namespace escrow::session {

class ControlServer {
 public:
  // Runs on its client's own thread, beside other calls. What it throws is thrown again by
  // `ask_running_session`.
  using Handler = std::function<std::string(std::string_view argument)>;

  ControlServer(const Session& session, const Lock& lock,
                std::map<std::string, Handler, std::less<>> handlers, FailureMonitor& monitor);

  // Waits for the handlers that have begun, and hangs up on every other client.
  ~ControlServer();

 private:
  struct Client {
    Fd socket;
    std::future<void> served;
  };

  void accept_clients();
  void serve(int client) const;
  std::string answer(std::string_view request) const;

  const AbsolutePath path_;
  const std::map<std::string, Handler, std::less<>> handlers_;
  const Fd listener_;
  std::atomic<bool> closing_ = false;
  std::list<Client> clients_;
  std::thread thread_;
};

std::string ask_running_session(const Session& session, std::string_view verb, std::string_view argument);

}  // namespace escrow::session
