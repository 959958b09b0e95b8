#include "session/control.h"

#include <sys/socket.h>

#include "base/at_exit.h"
#include "base/diagnostics.h"
#include "base/error.h"
#include "base/file.h"
#include "base/unix_socket.h"

// A request is "VERB ARGUMENT" up to the end of the stream. A reply's first byte says what the rest is.
namespace escrow::session {
namespace {

constexpr char kResult = '+';
constexpr char kFailure = '-';
constexpr char kUsageFailure = '?';
constexpr size_t kLargestMessage = 64 << 20;
constexpr timeval kPatience = {5, 0};
constexpr std::chrono::milliseconds kRetryAfter(100);

AbsolutePath socket_of(const Session& session) {
  return session.directory() / "control";
}

bool is_shortage(int code) {
  return code == EMFILE || code == ENFILE || code == ENOBUFS || code == ENOMEM;
}

}  // namespace

ControlServer::ControlServer(const Session& session, const Lock& /*lock*/,
                             std::map<std::string, Handler, std::less<>> handlers, FailureMonitor& monitor)
    : path_(socket_of(session)),
      handlers_(std::move(handlers)),
      listener_(listen_at(path_)),
      thread_(monitor.start_thread("control", "Other escrow commands could not be answered",
                                   [this] { accept_clients(); })) {}

ControlServer::~ControlServer() {
  closing_ = true;
  ::unlink(path_.c_str());
  ::shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
  for (const Client& client : clients_) ::shutdown(client.socket.get(), SHUT_RD);
  clients_.clear();
}

void ControlServer::accept_clients() {
  while (!closing_) {
    Fd socket(uninterrupted([&] { return ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC); }));
    const int code = errno;
    clients_.remove_if([](const Client& client) {
      return client.served.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (socket) {
      // Where no thread can be started, this one serves the client.
      std::future<void> served =
          std::async(std::launch::async | std::launch::deferred, &ControlServer::serve, this, socket.get());
      if (served.wait_for(std::chrono::seconds(0)) == std::future_status::deferred) served.wait();
      clients_.push_back({std::move(socket), std::move(served)});
    } else if (is_shortage(code)) {
      std::this_thread::sleep_for(kRetryAfter);
    } else if (code != ECONNABORTED && !closing_) {
      throw system_failure(code, "cannot accept at " + path_.str());
    }
  }
}

void ControlServer::serve(int client) const {
  const AtExit hang_up([client] { ::shutdown(client, SHUT_RDWR); });
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(client, SOL_SOCKET, option, &kPatience, sizeof kPatience);
  }
  try {
    const std::string request = read_all(client, kLargestMessage, "a request");
    if (closing_) return;  // the destructor may have cut the request short
    write_all(client, answer(request), "a reply");
  } catch (const std::exception& error) {
    diagnose("control socket: {}", error.what());
  }
}

std::string ControlServer::answer(std::string_view request) const {
  try {
    const size_t space = request.find(' ');
    const auto handler = handlers_.find(request.substr(0, space));
    if (handler == handlers_.end()) fail("the escrow that runs this session is too old for that");
    return kResult + handler->second(request.substr(space + 1));
  } catch (const UsageError& error) {
    return kUsageFailure + std::string(error.what());
  } catch (const std::exception& error) {
    return kFailure + std::string(error.what());
  }
}

std::string ask_running_session(const Session& session, std::string_view verb, std::string_view argument) {
  const Fd socket = connect_to(socket_of(session));
  std::string reply;
  try {
    write_all(socket.get(), fmt::format("{} {}", verb, argument), "to the running session");
    ::shutdown(socket.get(), SHUT_WR);
    reply = read_all(socket.get(), kLargestMessage, "the running session's reply");
  } catch (const Error& error) {
    if (error.code() != EPIPE && error.code() != ECONNRESET) throw;
  }
  if (reply.empty())
    throw Error(fmt::format("session {} ended before it answered; try again", session.name()), ECONNRESET);
  if (reply[0] == kUsageFailure) throw UsageError(reply.substr(1));
  if (reply[0] != kResult) throw Error(reply.substr(1));
  return reply.substr(1);
}

}  // namespace escrow::session
