#include "supervisor/mount_call.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <deque>
#include <utility>
#include <vector>

#include "base/diagnostics.h"
#include "fs/mount/snapshot_file.h"
#include "supervisor/job_client.h"
#include "supervisor/live_session.h"

namespace escrow::supervisor {
namespace {

void serve_snapshots(const LiveSession& live, session::ControlConnection& client) {
  sandbox::Namespaces namespaces = live.sandbox.open_namespaces();
  client.send(job_event("namespaces"), std::array{std::move(namespaces.user), std::move(namespaces.mount)});
  std::deque<fs::Snapshot> held;
  std::optional<uint64_t> sent;
  while (client.receive()) {
    std::vector<Fd> file;
    const uint64_t digest = fs::staged_digest(live.overlay, live.plan.metadata.workspace);
    if (std::exchange(sent, digest) != digest) {
      if (held.size() == 2) held.pop_front();
      file.push_back(fs::write_snapshot(held.emplace_back(live.overlay.snapshot())));
    }
    client.send(job_event("snapshot"), file);
  }
}

}  // namespace

session::ControlReply mount_call(const LiveSession& live, const session::ControlMessage& /*request*/,
                                 session::ControlConnection& client) {
  live.jobs.hold_place(client, [&] { serve_snapshots(live, client); });
  return end_side_job(live, {});
}

MountClient::MountClient(const session::Session& session, Notice notice)
    : call_(session, "mount"), notice_(std::move(notice)) {
  while (!namespaces_.user) receive();
}

void MountClient::poll() {
  if (!std::exchange(polling_, true)) call_.connection().send(job_event("poll"));
}

Fd MountClient::receive() {
  session::ControlMessage message = call_.next();
  if (message.has("ok")) throw Error("the session has ended", ECONNRESET);
  const std::string& event = message.text("event");
  if (event == "notice") notice_(message.text("text"));
  if (event == "namespaces") namespaces_ = {std::move(message.fds.at(0)), std::move(message.fds.at(1))};
  if (event != "snapshot") return {};
  polling_ = false;
  return message.fds.empty() ? Fd() : std::move(message.fds.front());
}

Fd MountClient::catch_up() {
  Fd latest;
  const auto await_answer = [&] {
    while (polling_) {
      if (Fd file = receive()) latest = std::move(file);
    }
  };
  await_answer();
  poll();
  await_answer();
  return latest;
}

Fd MountClient::run_inside(int file, const std::function<Fd()>& step) const {
  const auto inside = [&](std::vector<Fd>& results) {
    // The supervisor names a process by its entries in /proc. No command can see this one.
    ::prctl(PR_SET_DUMPABLE, 1);
    ::umask(0);
    if (Fd result = step()) results.push_back(std::move(result));
  };
  std::vector<Fd> results = sandbox::run_mount_helper(namespaces_, {}, inside, file);
  return results.empty() ? Fd() : std::move(results.front());
}

void MountClient::leave() {
  ::shutdown(fd(), SHUT_WR);
  // A supervisor that is suspended would answer only after `fg`.
  constexpr timeval kLongestWait = {2, 0};
  ::setsockopt(fd(), SOL_SOCKET, SO_RCVTIMEO, &kLongestWait, sizeof kLongestWait);
  try {
    const session::ControlMessage reply = call_.reply();
    if (!reply.fds.empty()) await_end_notice(reply.fds.front().get());
  } catch (const Error& error) {
    diagnose("on leaving the session: {}", error.what());
  }
}

}  // namespace escrow::supervisor
