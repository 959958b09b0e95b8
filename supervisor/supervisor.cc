#include "supervisor/supervisor.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/syscall.h>

#include <set>

#include "base/at_exit.h"
#include "base/diagnostics.h"
#include "base/file.h"
#include "base/unix_socket.h"
#include "fs/commit/commit.h"
#include "fs/overlay/kept.h"
#include "netproxy/model/watcher.h"
#include "netproxy/record/recorder.h"
#include "sandbox/host_mounts.h"
#include "secrets/log_text.h"
#include "session/conversations.h"
#include "session/masking.h"
#include "session/recovery.h"
#include "session/view/direct_folders.h"
#include "session/view/view.h"
#include "supervisor/acp/editor_event.h"
#include "supervisor/exec_gate.h"
#include "supervisor/feedback_files.h"
#include "supervisor/live_session.h"
#include "supervisor/network.h"
#include "supervisor/read_fingerprints.h"
#include "supervisor/trial.h"
#include "supervisor/turn_recorder.h"

namespace escrow::supervisor {
namespace {

using session::Session;

constexpr int kIdleCheckMilliseconds = 250;

// Commits and thinnings hold the whole journal for a moment. Left to itself, glibc would keep that much in
// each thread's arena for the rest of the day.
void limit_retained_memory() {
  ::mallopt(M_ARENA_MAX, 4);
  ::mallopt(M_MMAP_THRESHOLD, 2 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 2 << 20);
}

session::Plan plan_and_warn(const session::Request& request, session::Observer& observer) {
  session::Plan plan = session::make_plan(request);
  for (const std::string& warning : plan.warnings) observer.warning(warning);
  return plan;
}

session::Lock recover_and_lock(const Session& session, const session::Plan& plan,
                               session::Observer& observer) {
  session::recover_before_run(session, plan.metadata.files, observer);
  return session.lock(Session::Purpose::run);
}

audit::Event run_event(const session::Plan& plan, bool has_command, uint32_t turn,
                       std::span<const AbsolutePath> direct) {
  std::vector<std::string> flags;
  flags.reserve(plan.metadata.settings.size());
  for (const rules::Setting& setting : plan.metadata.settings) {
    flags.push_back(setting.source + ' ' + secrets::fit_for_log(plan.credentials, setting.value));
  }
  std::vector<std::string> folders;
  for (const AbsolutePath& folder : direct) folders.push_back(folder.str());
  return audit::Run{has_command ? plan.metadata.command : std::vector<std::string>(),
                    plan.directory.str(),
                    std::move(flags),
                    session::dropped_variables(session::own_environment(), plan.environment),
                    turn,
                    std::move(folders)};
}

class SessionLog : public audit::LogWriter {
 public:
  SessionLog(const Session& session, const JobTable& jobs, FailureMonitor& monitor,
             std::function<void()> on_rewind)
      : LogWriter(session.log_path(),
                  [&monitor](const Error& error) { monitor.report(error, "Nothing may happen unlogged"); }),
        jobs_(jobs),
        on_rewind_(std::move(on_rewind)) {}

  // This is how the supervisor learns what another process has done with its overlay.
  void record_now(const audit::Event& event) override {
    if (std::holds_alternative<audit::Rewind>(event) || std::holds_alternative<audit::Discard>(event))
      on_rewind_();
    LogWriter::record_now(event);
  }

  bool is_persons(pid_t process) const override { return jobs_.is_persons(process); }

 private:
  const JobTable& jobs_;
  const std::function<void()> on_rewind_;
};

}  // namespace

// The parts that outlast the sandbox. Each uses those before it.
struct Supervisor::Services {
  explicit Services(Supervisor& owner)
      : log(owner.session_, owner.jobs_, owner.monitor_, [this] { turns.interrupt(); }),
        recorder(
            owner.session_.recordings_directory(), owner.plan_.policy.net, log,
            [&owner](const Error& error) { owner.monitor_.report(error, "Nothing may happen unlogged"); }),
        turns(owner.session_, owner.plan_.credentials, log, owner.monitor_),
        models(std::bind_front(&TurnRecorder::on_request, &turns), owner.monitor_),
        approvals(owner.plan_, owner.session_, log, recorder, owner.monitor_,
                  [&owner](const std::string& line) {
                    if (!owner.jobs_.announce(line)) owner.observer_.notice(line);
                  }),
        proxy(start_proxy(owner.plan_, log, recorder, owner.sandbox_, std::move(owner.devices_.network),
                          approvals, models, owner.monitor_)) {}

  SessionLog log;
  netproxy::Recorder recorder;
  std::unique_ptr<fs::Overlay> overlay;
  TurnRecorder turns;
  netproxy::ModelWatcher models;
  approvals::Service approvals;
  const std::unique_ptr<netproxy::Proxy> proxy;
};

Supervisor::Supervisor(const session::Request& request, Options options, sandbox::Sandbox& sandbox,
                       session::Observer& observer)
    : options_(std::move(options)),
      sandbox_(sandbox),
      observer_(observer),
      plan_(plan_and_warn(request, observer)),
      devices_(sandbox.take_devices()),
      session_(plan_.session ? *plan_.session : Session::with_fresh_name(plan_.metadata.workspace)),
      lock_(recover_and_lock(session_, plan_, observer)),
      worth_keeping_(session_.exists() || request.verbose),
      monitor_([&sandbox] { sandbox.kill(); }),
      jobs_(plan_, session_, sandbox, monitor_, options_.has_main_job) {
  limit_retained_memory();
  if (request.verbose) {
    const AbsolutePath path = session_.directory() / "diagnostics.txt";
    enable_diagnostics(open_file(path, O_WRONLY | O_CREAT | O_APPEND));
    observer.notice("diagnostics go to " + path.str());
  }
  if (options_.has_main_job) {
    for (const std::string& warning : credential_warnings(plan_)) observer.warning(warning);
  }
}

Supervisor::~Supervisor() {
  devices_ = {};  // init may be waiting for a filesystem that was never served
  sandbox_.end();
  services_.reset();
  if (worth_keeping_ || jobs_.main_has_started()) return;
  try {
    session_.remove(std::move(lock_));
  } catch (const Error& error) {
    observer_.warning(error.what());
  }
}

Outcome Supervisor::run(const std::function<void()>& while_live) {
  services_ = std::make_unique<Services>(*this);
  open_overlay();
  fs::Overlay& overlay = *services_->overlay;
  const bool had_changes = !overlay.untouched() || approvals::Outbox(session_).size() > 0;
  const uint32_t turn = services_->turns.begin_run(overlay, options_.has_main_job);
  services_->log.record(run_event(plan_, options_.has_main_job, turn, direct_));
  try {
    serve(while_live);
  } catch (const Error&) {
    // A part that fails ends the sandbox, so this error may only be the consequence.
    if (const auto failure = monitor_.failure()) fail("{}, so the run was ended", *failure);
    throw;
  }
  const EndedBy ended_by = jobs_.closed_by().value_or(EndedBy::command);
  const int exit_code = ended_by == EndedBy::time ? kTimedOut : main_end_.exit_code;
  services_->proxy->stop();
  services_->models.finish();
  services_->turns.end_run();
  try {
    services_->recorder.flush();
    services_->log.record_now(audit::Exit{exit_code, main_end_.signal});
  } catch (const Error&) {
    // Either has told the monitor.
  }
  check_health();
  std::vector<std::string> unsaved = session::save_conversations(session_, plan_.metadata, overlay);
  overlay.sync();
  return {session_,    exit_code,         main_end_.signal,  ended_by,
          had_changes, main_end_.message, std::move(unsaved)};
}

void Supervisor::open_overlay() {
  if (!session_.exists()) session::mention_latest_conversation(plan_.metadata, observer_);
  session::take_conversations(session_, plan_.metadata);
  rules::FileRules& view = plan_.metadata.files;
  std::vector<GeneratedFile> files = session::place_generated(view, plan_.files);
  direct_ = session::direct_folders(plan_, files);
  services_->overlay =
      std::make_unique<fs::Overlay>(session_.overlay_directory(), view, fs::Overlay::Access::read_write,
                                    std::move(files), session::mask_for(session_, true));
  fs::Overlay& overlay = *services_->overlay;
  std::set<std::string> placeholders;
  for (const auto& [name, placeholder] : plan_.credentials.placeholders()) placeholders.insert(placeholder);
  session::remember_placeholders(session_, placeholders);
  session::recover(session_, overlay, observer_);
  if (session_.exists()) {
    Trial::remove_abandoned(session_);
    fs::remove_leftovers(overlay);
  }
  // A login file that the agent saved in an earlier run holds placeholders for tokens that may have changed.
  for (const rules::Login& login : plan_.policy.net.logins())
    fs::drop_scratch_file(overlay, nearly_real(login.file.parent()) / login.file.name());
  session_.begin_run(lock_, plan_.metadata);
  overlay.depend_on(session_.metadata_path());
}

// These parts end with the sandbox. Each outlives those made after it, which use it.
void Supervisor::serve(const std::function<void()>& while_live) {
  audit::LogWriter& log = services_->log;
  approvals::Service& approvals = services_->approvals;
  fs::Overlay& overlay = *services_->overlay;
  ReadFingerprints file_log(overlay, plan_.metadata.workspace, services_->recorder, approvals.file_log(),
                            monitor_);
  fs::Server server(overlay, file_log, std::move(devices_.fuse), ::geteuid(), ::getegid(), sandbox_.init(),
                    monitor_);
  ProgramMounts program_mounts(plan_, direct_, sandbox_.open_namespaces(), log);
  const ExecGate exec_gate(std::move(devices_.execs), plan_.policy.gates, plan_.credentials,
                           approvals.queue(), log, program_mounts, monitor_);
  if (const auto warning = exec_gate.warning()) observer_.warning(*warning);
  sandbox::Sandbox::Mounts mounts = sandbox_.build_root(session::covered_roots(plan_.metadata.files));
  try {
    if (!direct_.empty()) sandbox::mount_host_folders(sandbox_.open_namespaces(), direct_);
  } catch (const Error& error) {
    fail("{}; run with --system logged", error.what());
  }
  Watchdog watchdog(plan_.policy.limits, sandbox_, mounts, overlay, session_.directory(), log, monitor_,
                    [this] { jobs_.close(EndedBy::time); });
  services_->proxy->update_bridges(plan_.policy.net);
  for (const rules::PublishedPort& port : services_->proxy->published()) {
    if (plan_.policy.net.published().contains({port.inside, 0}))
      observer_.notice(fmt::format("port {} is at http://localhost:{}", port.inside, port.host));
  }
  offer_ssh_agent(plan_, *services_->proxy, sandbox_);
  sandbox_.warm_up(plan_.directory);
  server.raise_events_with([this](const Touch& touch) { return sandbox_.touch(touch); });

  // Whoever stops a background session waits for its process too, which has nothing else to do.
  const Fd own_process(options_.has_main_job ? -1
                                             : static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
  const LiveSession live = {.plan = plan_,
                            .session = session_,
                            .lock = lock_,
                            .log = log,
                            .overlay = overlay,
                            .server = server,
                            .proxy = *services_->proxy,
                            .approvals = approvals,
                            .sandbox = sandbox_,
                            .mounts = mounts,
                            .jobs = jobs_,
                            .watchdog = watchdog,
                            .monitor = monitor_,
                            .idle = options_.idle,
                            .end_notice = own_process ? own_process.get() : end_notice_.read_end.get()};
  FeedbackFiles feedback(session_, plan_.credentials, mounts.tmp.get(), observer_);
  session::ControlHandlers calls = supervisor_calls(live);
  calls.emplace(session::kFeedbackCall, session::text_call([&](std::string_view) {
                  feedback.update();
                  return "";
                }));
  if (options_.calls) calls.merge(options_.calls(live));
  const session::ControlServer control(session_, lock_, std::move(calls), monitor_);
  // `control` waits for its handlers, so whatever they wait for must end first.
  const AtExit end_handlers([&] {
    live_ = nullptr;
    jobs_.close(EndedBy::command);
    sandbox_.end();
    if (main_job_.joinable()) main_job_.join();
    approvals.end_sends();
  });
  try {
    // Only now, or a comment could come after this and before anyone listens for it.
    feedback.update();
  } catch (const Error& error) {
    observer_.warning(fmt::format("the agent is not shown your feedback: {}", error.what()));
  }
  diagnose("the sandbox is built");
  live_ = &live;
  while_live();
  if (jobs_.side_jobs() > 0) {
    // If the session is being stopped, they have until the watchdog kills them. If not, init has exited.
    pollfd end = {sandbox_.end_fd(), 0};
    uninterrupted([&] { return ::poll(&end, 1, -1); });
  }
}

JobClient Supervisor::attach_main_job() {
  std::pair<Fd, Fd> ends = make_socket_pair();
  const auto client = std::make_shared<session::ControlConnection>(std::move(ends.second));
  main_job_ = monitor_.start_thread("job", "The command could not go on", [this, client] {
    session::send_reply(*client, [&] {
      main_end_ = jobs_.run_main(*client);
      diagnose("the command has ended with {}", main_end_.exit_code);
      return session::ControlReply{main_end_.encode()};
    });
  });
  return {session_, std::move(ends.first)};
}

void Supervisor::wait(int stop_fd, int owner_fd) {
  worth_keeping_ = true;
  std::array<pollfd, 3> events = {{{sandbox_.end_fd(), 0}, {stop_fd, POLLIN}, {owner_fd, POLLIN}}};
  while (events[0].revents == 0) {
    check(uninterrupted([&] { return ::poll(events.data(), events.size(), kIdleCheckMilliseconds); }),
          "cannot wait for the session to end");
    // Once its directory has been deleted, `escrow stop` could no longer reach the session.
    if (events[1].revents || events[2].revents || !session_.exists()) {
      live_->stop(EndedBy::stop);
      events[1].fd = events[2].fd = -1;
    }
    if (options_.idle && jobs_.close_if_idle(*options_.idle)) live_->stop(EndedBy::idle);
  }
  if (const std::optional<Error> cause = sandbox_.cause_of_end())
    monitor_.report(*cause, "The session could not go on");
}

void Supervisor::record_refusal(const acp::Refusal& refusal) {
  services_->log.record(editor_event(refusal, plan_.credentials));
}

void Supervisor::check_health() const {
  if (const auto failure = monitor_.failure())
    fail("{}, so the run was ended; its changes stay staged in session {}", *failure, session_.name());
}

}  // namespace escrow::supervisor
