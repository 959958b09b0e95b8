#include "netproxy/relay/ssh_agent.h"

#include <sys/stat.h>
#include <sys/un.h>

#include <cstdlib>

#include "base/base64.h"
#include "base/digest.h"
#include "netproxy/io/socket.h"

namespace escrow::netproxy {
namespace {

using namespace std::string_view_literals;

// From the SSH agent protocol (draft-miller-ssh-agent).
constexpr char kRequestIdentities = 11;
constexpr char kSignRequest = 13;
constexpr char kExtension = 27;
constexpr auto kFailure = "\0\0\0\1\5"sv;
constexpr size_t kLongestMessage = 256 << 10;

// It only tells the agent which server a signature is for, so that limits on a key's use can hold.
constexpr std::string_view kSessionBind = "session-bind@openssh.com";

size_t leading_size(std::string_view bytes) {
  size_t size = 0;
  for (const unsigned char byte : bytes.substr(0, 4)) size = size << 8 | byte;
  return size;
}

std::string_view leading_string(std::string_view bytes) {
  return bytes.size() < 4 ? std::string_view() : bytes.substr(4, leading_size(bytes));
}

// With its length. Empty at the end of the stream.
Task<std::string> read_message(Connection& connection) {
  bool open = co_await connection.fill_to(4);
  const size_t size = 4 + leading_size(connection.input());
  if (open && (size == 4 || size > kLongestMessage)) fail("an SSH agent message has an impossible length");
  if (open) open = co_await connection.fill_to(size);
  if (!open) co_return std::string();
  std::string message(connection.input().substr(0, size));
  connection.consume(size);
  co_return message;
}

// As `ssh-add -l` prints it.
std::string fingerprint(std::string_view key) {
  const std::string digits = base64_encode(sha256({key}));
  return "SHA256:" + digits.substr(0, digits.find('='));
}

// Logs the request, and says whether it may reach the agent.
bool admit(std::string_view request, AccessLog& access_log) {
  using Operation = audit::SshAgent::Operation;
  const char type = request.front();
  const std::string_view first = leading_string(request.substr(1));
  if (type == kExtension && first == kSessionBind) return true;
  if (type == kSignRequest) {
    access_log.signature(fingerprint(first), Operation::sign, audit::Decision::allow);
  } else if (type == kRequestIdentities) {
    access_log.signature("", Operation::list, audit::Decision::allow);
  } else {
    access_log.signature("", Operation::change, audit::Decision::deny);
    return false;
  }
  return true;
}

}  // namespace

SshAgentRelay::SshAgentRelay() {
  const char* path = std::getenv("SSH_AUTH_SOCK");
  path_ = path ? path : "";
  struct stat status{};
  if (path_.size() >= sizeof(sockaddr_un::sun_path) || ::stat(path_.c_str(), &status) < 0 ||
      !S_ISSOCK(status.st_mode)) {
    fail_usage("--ssh-agent: SSH_AUTH_SOCK names no agent; start one with `eval $(ssh-agent)` and `ssh-add`");
  }
}

Fd SshAgentRelay::connect_to_agent() const {
  Fd socket = open_socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK);
  sockaddr_un address{.sun_family = AF_UNIX};
  path_.copy(address.sun_path, sizeof address.sun_path - 1);
  check(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
        "cannot reach the SSH agent");
  return socket;
}

Task<> SshAgentRelay::carry(Connection& client, AccessLog& access_log) const {
  Connection agent(connect_to_agent());
  for (;;) {
    const std::string request = co_await read_message(client);
    if (request.empty()) break;
    std::string reply(kFailure);
    if (admit(std::string_view(request).substr(4), access_log)) {
      agent.send(request);
      reply = co_await read_message(agent);
    }
    if (reply.empty()) break;
    client.send(reply);
    co_await client.flush();
  }
}

Task<> SshAgentRelay::serve(Fd listener, AccessLog& access_log) const {
  return accept_all(std::move(listener),
                    [this, &access_log](Connection& client) { return carry(client, access_log); });
}

}  // namespace escrow::netproxy
