#include "supervisor/supervisor.h"

#include <fcntl.h>

#include "audit/log_writer.h"
#include "base/at_exit.h"
#include "base/diagnostics.h"
#include "base/failure_monitor.h"
#include "base/file.h"
#include "base/text.h"
#include "fs/commit/commit.h"
#include "fs/fuse/server.h"
#include "fs/overlay/kept.h"
#include "secrets/log_text.h"
#include "session/control.h"
#include "session/masking.h"
#include "session/open_session.h"
#include "session/recovery.h"
#include "session/view/view.h"
#include "shim/terminal/job.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "supervisor/acp/editor_event.h"
#include "supervisor/exec_gate.h"
#include "supervisor/limits/watchdog.h"
#include "supervisor/network.h"

namespace escrow::supervisor {
namespace {

using session::Session;

void start_diagnostics(const Session& session) {
  const AbsolutePath path = session.directory() / "diagnostics.txt";
  enable_diagnostics(open_file(path, O_WRONLY | O_CREAT | O_APPEND));
  terminal::say("diagnostics go to " + path.str());
}

audit::Event run_event(const session::Plan& plan) {
  std::vector<std::string> flags;
  flags.reserve(plan.metadata.settings.size());
  for (const rules::Setting& setting : plan.metadata.settings) {
    flags.push_back(setting.source + ' ' + secrets::fit_for_log(plan.credentials, setting.value));
  }
  return audit::Run{plan.metadata.command, plan.directory.str(), std::move(flags)};
}

[[noreturn]] void fail_with_remedy(const sandbox::ExecError& error, const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  std::string remedy;
  if (error.code() == ENOENT && !is_path) {
    throw sandbox::ExecError(
        fmt::format("{}: command not found; install it, or put its folder on PATH", name), ENOENT);
  }
  if (error.code() == ENOENT && ::access(name.c_str(), F_OK) == 0) {
    remedy = "; it, or what it needs in order to start, is not visible inside: add --read PATH";
  }
  throw sandbox::ExecError(error.what() + remedy, error.code());
}

// Each part outlives those made after it, which use it.
Outcome supervise(session::Plan& plan, const Session& session, const session::Lock& lock,
                  sandbox::Sandbox& sandbox, sandbox::Sandbox::Devices devices, bool& started) {
  FailureMonitor monitor([&sandbox] { sandbox.kill(); });
  terminal::Job job(sandbox, monitor);
  audit::LogWriter log(session.log_path(),
                       [&](const Error& error) { monitor.report(error, "Nothing may happen unlogged"); });
  const auto log_refusal = [&](const acp::Refusal& refusal) {
    log.record(editor_event(refusal, plan.credentials));
  };
  const AtExit end_job([&] { job.end(); });  // its relay writes to the log
  approvals::Service approval_service(plan, session, log, monitor,
                                      [&job](std::string line) { job.announce(std::move(line)); });
  const std::unique_ptr<netproxy::Proxy> proxy =
      start_proxy(plan, log, sandbox, std::move(devices.capture), approval_service, monitor);

  rules::FileRules& view = plan.metadata.files;
  std::vector<GeneratedFile> files = session::place_generated(view, std::move(plan.files));
  fs::Overlay overlay(session.overlay_directory(), view, fs::Overlay::Access::read_write, std::move(files),
                      session::mask_for(session, true));
  std::set<std::string> placeholders;
  for (const auto& [name, placeholder] : plan.credentials.placeholders()) placeholders.insert(placeholder);
  session::remember_placeholders(session, placeholders);
  session::recover(session, overlay, terminal::observer());
  if (session.exists()) fs::remove_leftovers(overlay);
  // What the agent saved there in an earlier run stands in for tokens that the host no longer has.
  for (const rules::Login& login : plan.policy.net.logins())
    fs::drop_scratch_file(overlay, nearly_real(login.file.parent()) / login.file.name());
  session.begin_run(lock, plan.metadata);
  overlay.depend_on(session.metadata_path());
  const bool had_changes = !overlay.untouched() || approvals::Outbox(session).size() > 0;
  log.record(run_event(plan));

  terminal::Job::Outcome outcome = {};
  try {
    const fs::Server server(overlay, approval_service.file_log(), std::move(devices.fuse), ::geteuid(),
                            ::getegid(), sandbox.init(), monitor);
    const ExecGate exec_gate(std::move(devices.launches), plan.policy.gates, plan.credentials,
                             approval_service.queue(), log, monitor);
    const auto checkpoint = [&](std::string_view name) {
      std::string chosen = overlay.checkpoint(name);
      log.record(audit::Checkpoint{chosen});
      return chosen;
    };
    const session::ControlServer control(
        session, lock, approval_service.handlers({{"checkpoint", checkpoint}}, lock, *proxy), monitor);
    const AtExit end_sends([&] { approval_service.end_sends(); });  // `control` waits for them
    const Watchdog watchdog(plan.policy.limits, sandbox, sandbox.build_root(session::covered_roots(view)),
                            overlay, session.directory(), log, monitor);
    offer_ssh_agent(plan, *proxy, sandbox);
    diagnose("the sandbox is built");
    try {
      const rules::CommandRule* const rule = plan.policy.gates.rule_for(plan.arguments[0], plan.arguments);
      outcome = job.run({plan.arguments, session::as_assignments(plan.environment), plan.directory,
                         rule && !rule->denies()},
                        log_refusal, started);
    } catch (const sandbox::ExecError& error) {
      log.record(audit::Exit{error.code() == ENOENT ? kNotFound : kCannotExecute, 0});
      fail_with_remedy(error, plan.arguments[0]);
    }
    if (watchdog.timed_out()) outcome.exit_code = kTimedOut;
    if (const auto& lost = sandbox.failure()) monitor.report(*lost, "The command could not go on");
  } catch (const Error&) {
    // A part that fails ends the sandbox, so this error may only be the consequence.
    if (const auto failure = monitor.failure()) fail("{}, so the run was ended", *failure);
    throw;
  }
  proxy->stop();
  try {
    log.record_now(audit::Exit{outcome.exit_code, outcome.signal});
  } catch (const Error&) {
    // The log has told the monitor.
  }
  const auto require_no_failure = [&] {
    if (const auto failure = monitor.failure())
      fail("{}, so the run was ended; its changes stay staged in session {}", *failure, session.name());
  };
  require_no_failure();
  const std::vector<std::string> unsaved = fs::save_kept(overlay);
  overlay.sync();
  job.finish_output();
  for (const std::string& warning : unsaved) terminal::warn(warning);
  require_no_failure();  // the relay's threads have only now ended
  return {session, outcome.exit_code, had_changes};
}

}  // namespace

Outcome run(const session::Request& request, sandbox::Sandbox& sandbox) {
  session::Plan plan = session::make_plan(request);
  for (const std::string& warning : plan.warnings) terminal::warn(warning);
  sandbox::Sandbox::Devices devices = sandbox.take_devices();

  const Session session = plan.session ? *plan.session : Session::with_fresh_name(plan.metadata.workspace);
  session::recover_before_run(session, plan.metadata.files, terminal::observer());
  session::Lock lock = session.lock(Session::Purpose::run);
  bool worth_keeping = session.exists() || request.verbose;
  if (request.verbose) start_diagnostics(session);
  warn_of_useless_credentials(plan);
  try {
    return supervise(plan, session, lock, sandbox, std::move(devices), worth_keeping);
  } catch (const std::exception&) {
    if (!worth_keeping) session.remove(std::move(lock));
    throw;
  }
}

}  // namespace escrow::supervisor
