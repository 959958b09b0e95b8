#include "supervisor/live_session.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "session/loan.h"
#include "supervisor/acp/editor_event.h"

namespace escrow::supervisor {
namespace {

using session::ControlConnection;
using session::ControlMessage;
using session::ControlReply;

void attach_end_notice(const LiveSession& live, ControlReply& reply) {
  reply.fds.emplace_back(check(::fcntl(live.end_notice, F_DUPFD_CLOEXEC, 0), "cannot answer a call"));
}

ControlReply exec_call(const LiveSession& live, const ControlMessage& request, ControlConnection& client) {
  ControlReply reply = {live.jobs.run_side(ExecRequest::decode(request), client).encode()};
  if (live.idle && live.jobs.close_if_idle(*live.idle)) {
    live.stop(EndedBy::idle);
    attach_end_notice(live, reply);
  }
  live.log.flush();  // so that `escrow log` shows the job at once
  return reply;
}

ControlReply stop_call(const LiveSession& live, const ControlMessage&, ControlConnection&) {
  live.stop(EndedBy::stop);
  ControlReply reply;
  attach_end_notice(live, reply);
  return reply;
}

ControlReply status_call(const LiveSession& live, const ControlMessage&, ControlConnection&) {
  return {JsonObject().number("jobs", live.jobs.side_jobs())};
}

// Logs what the client of a side job has kept from an editor.
ControlReply editor_call(const LiveSession& live, const ControlMessage& request, ControlConnection&) {
  live.log.record(editor_event(decode_refusal(request), live.plan.credentials));
  return {};
}

// Opens a regular file in the sandbox's /tmp or /run. No symlink can lead out of their tmpfs.
ControlReply open_temporary_call(const LiveSession& live, const ControlMessage& request, ControlConnection&) {
  const std::string& path = request.text("path");
  const open_how how = {O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0, RESOLVE_IN_ROOT | RESOLVE_NO_XDEV};
  ControlReply reply;
  const Fd& file = reply.fds.emplace_back(
      static_cast<int>(check(::syscall(SYS_openat2, live.mounts.tmp.get(), path.c_str(), &how, sizeof how),
                             "cannot read {}", path)));
  struct stat status = {};
  if (::fstat(file.get(), &status) < 0 || !S_ISREG(status.st_mode)) fail("{} is not a regular file", path);
  return reply;
}

}  // namespace

session::ControlHandlers supervisor_calls(const LiveSession& live) {
  session::ControlHandlers calls = {{"exec", std::bind_front(exec_call, live)},
                                    {"stop", std::bind_front(stop_call, live)},
                                    {"status", std::bind_front(status_call, live)},
                                    {"editor", std::bind_front(editor_call, live)},
                                    {"open-temporary", std::bind_front(open_temporary_call, live)}};
  calls.emplace(session::kLoanCall, session::LoanServer{live.session, live.lock, live.plan.metadata.files,
                                                        live.overlay, live.log, live.monitor});
  for (auto& [name, handler] : live.approvals.handlers({}, live.lock, live.proxy))
    calls[name] = session::text_call(std::move(handler));
  return calls;
}

}  // namespace escrow::supervisor
