#include <algorithm>
#include <array>

#include "approvals/outbox.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "fs/changes/change_set.h"
#include "fs/commit/commit.h"
#include "review/history/times.h"
#include "rules/limits.h"
#include "session/open_session.h"
#include "shim/cli/selection.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"

namespace escrow::cli {
namespace {

using session::Session;
using Access = fs::Overlay::Access;

constexpr size_t kLongestCommandShown = 40;

struct Listing {
  Session session;
  session::Metadata metadata;
  size_t changes = 0;
  size_t held = 0;
  std::string error;  // why it cannot be opened
};

Listing examine(const Session& session) {
  Listing listing = {session};
  try {
    listing.metadata = session.metadata();
    listing.held = approvals::Outbox(session).size();
    session::OpenSession staged(session, Access::read_only, terminal::observer());
    if (!staged.overlay().untouched()) listing.changes = fs::find_changes(staged.overlay()).size();
  } catch (const Error& error) {
    listing.error = error.what();
  }
  return listing;
}

JsonObject as_json(const Listing& listing) {
  const std::time_t time = std::chrono::system_clock::to_time_t(listing.session.last_run());
  std::tm utc = {};
  std::array<char, 32> time_text = {};
  std::strftime(time_text.data(), time_text.size(), "%FT%TZ", ::gmtime_r(&time, &utc));

  JsonObject json;
  json.text("session", listing.session.name()).text("workspace", listing.metadata.workspace.str());
  json.flag("running", listing.session.running())
      .number("changes", listing.changes)
      .number("held", listing.held);
  json.text("time", time_text.data()).texts("command", listing.metadata.command);
  if (!listing.error.empty()) json.text("error", listing.error);
  return json;
}

std::vector<std::string> as_row(const Listing& listing, bool with_workspace) {
  std::string state = listing.changes > 0 ? counted(listing.changes, "change") : "nothing";
  if (listing.held > 0)
    state = (listing.changes > 0 ? state + ", " : "") + with_commas(listing.held) + " held";
  if (listing.session.running()) state += ", running";
  std::string command = join(listing.metadata.command, " ");
  if (command.size() > kLongestCommandShown) {
    size_t end = kLongestCommandShown;
    while (end > 0 && (command[end] & 0xc0) == 0x80) --end;
    command.replace(end, std::string::npos, "...");
  }
  std::vector<std::string> row = {
      printable(listing.session.name()), listing.error.empty() ? state : "unreadable",
      review::to_local_time(1000 * std::chrono::system_clock::to_time_t(listing.session.last_run()))};
  if (with_workspace) row.push_back(printable(listing.metadata.workspace.str()));
  row.push_back(printable(listing.error.empty() ? command : listing.error));
  return row;
}

void show_table(terminal::Output& out, const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows[0].size() - 1);
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) out.write(fmt::format("{:{}}  ", row[i], widths[i]));
    out.line(row.back());
  }
}

std::vector<Session> selected_sessions(const Arguments& arguments) {
  std::vector<Session> sessions =
      arguments.has("--all") ? Session::all() : Session::of(selected_workspace(arguments));
  if (const auto name = arguments.value("--session")) {
    std::erase_if(sessions, [&](const Session& session) { return session.name() != *name; });
  }
  return sessions;
}

int ls(const Arguments& arguments) {
  const bool everywhere = arguments.has("--all");
  const std::vector<Session> sessions = selected_sessions(arguments);
  terminal::Output out({});
  if (arguments.has("--json")) {
    std::vector<JsonObject> objects;
    objects.reserve(sessions.size());
    for (const Session& session : sessions) objects.push_back(as_json(examine(session)));
    out.line(json_array(objects));
  } else if (sessions.empty()) {
    terminal::say(everywhere ? "there is no session"
                             : "this workspace has no session; --all lists every workspace's");
  } else {
    std::vector<std::vector<std::string>> rows = {{"SESSION", "STAGED", "LAST RUN", "COMMAND"}};
    if (everywhere) rows[0].insert(rows[0].end() - 1, "WORKSPACE");
    for (const Session& session : sessions) rows.push_back(as_row(examine(session), everywhere));
    show_table(out, rows);
  }
  out.flush();
  return kDone;
}

// A session that is about to be removed.
struct Doomed {
  Session session;
  session::Lock lock;
  std::string stake;  // why removing it would lose something; empty if it would not
  std::string_view way_out = "commit or discard first, or add --force";
};

// Opening it recovers a commit that was cut short, and saves what a killed run was to keep.
Doomed open_to_remove(const Session& session) {
  try {
    session::OpenSession staged(session, Access::read_write, terminal::observer());
    const size_t held = approvals::Outbox(session).size();
    const size_t changes = held > 0 ? 0 : fs::find_changes(staged.overlay()).size();
    return {session, std::move(staged).take_lock(),
            held > 0      ? "has " + counted(held, "held request")
            : changes > 0 ? fmt::format("has {} staged", counted(changes, "change"))
                          : ""};
  } catch (const Error& error) {
    session::Lock lock = session.lock(Session::Purpose::change);
    if (fs::needs_recovery(session.overlay_directory())) {
      // Only the session knows how to take half a commit back out. If it is damaged, nothing does.
      if (error.code() != EBADMSG) throw;
      terminal::warn(
          fmt::format("a commit of session {} was cut short, and cannot be taken back: your files "
                      "may hold a part of it, with their old versions beside them as .escrow-*",
                      session.name()));
    }
    return {session, std::move(lock), fmt::format("cannot be checked for staged changes ({})", error.what()),
            "add --force to remove it all the same"};
  }
}

int rm(const Arguments& arguments) {
  std::vector<std::string> names = arguments.all("--session");
  names.insert(names.end(), arguments.operands.begin(), arguments.operands.end());
  if (names.empty()) fail_usage("rm needs the name of a session; `escrow ls` lists them");
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());

  Session::finish_removals();

  // All are checked before any goes.
  const AbsolutePath workspace = selected_workspace(arguments);
  std::vector<Doomed> doomed;
  for (const std::string& name : names) {
    const Doomed& each = doomed.emplace_back(open_to_remove(session_named(workspace, name)));
    if (!each.stake.empty() && !arguments.has("--force")) {
      terminal::say(fmt::format("session {} {}; {}", name, each.stake, each.way_out));
      return kNeedsDecision;
    }
  }
  for (Doomed& each : doomed) each.session.remove(std::move(each.lock));
  return kDone;
}

int prune(const Arguments& arguments) {
  const std::string written(trim(arguments.value("--older-than").value_or("30d")));
  const auto age = rules::parse_duration(written);
  if (age.count() > 0 && std::isalpha(static_cast<unsigned char>(written.back())) == 0)
    fail_usage("--older-than: '{0}' has no unit; write {0}d for days, or {0}h for hours", written);
  const bool dry_run = arguments.has("--dry-run");
  if (!dry_run) Session::finish_removals();
  terminal::Output out({});
  size_t removed = 0;
  for (const Session& session : selected_sessions(arguments)) {
    if (std::chrono::system_clock::now() - session.last_run() < age) continue;
    std::optional<Doomed> doomed;
    std::string stake = "is in use";
    try {
      if (session.try_lock(Session::Purpose::change).has_value())
        stake = doomed.emplace(open_to_remove(session)).stake;
    } catch (const Error& error) {
      stake = fmt::format("cannot be opened ({})", error.what());
    }
    if (!doomed || (!stake.empty() && !arguments.has("--force"))) {
      out.line(printable(fmt::format("kept {}, which {}", session.name(), stake)));
      continue;
    }
    if (!dry_run) session.remove(std::move(doomed->lock));
    out.line(fmt::format("{} {}", dry_run ? "would remove" : "removed", session.name()));
    ++removed;
  }
  if (removed == 0) out.line("nothing to remove");
  return kDone;
}

}  // namespace

Verb prune_verb() {
  return {.name = "prune",
          .summary = "Delete this workspace's old sessions that have nothing staged",
          .examples = {"", "--all --older-than 7d --dry-run"},
          .flags = session_flags({{"--older-than", "TIME", "Since the last run; 30d by default"},
                                  {"-a,--all", "", "Those of every workspace"},
                                  {"-f,--force", "", "Even with changes staged"},
                                  {"--dry-run", "", "Say which would go, and delete none"}}),
          .act = prune};
}

Verb ls_verb() {
  return {.name = "ls",
          .summary = "List this workspace's sessions, latest first",
          .examples = {"", "--all --json"},
          .flags = session_flags({{"-a,--all", "", "Those of every workspace"}, kJsonFlag}),
          .act = ls};
}

Verb rm_verb() {
  return {.name = "rm",
          .summary = "Delete sessions, with their logs",
          .operands = Verb::Operands::names,
          .operands_help = "NAME...",
          .examples = {"brisk-otter", "--force brisk-otter calm-heron"},
          .flags = {{"-s,--session", "NAME", "A session, as an operand names one", kRepeats},
                    kWorkspaceFlag,
                    {"-f,--force", "", "Even with changes staged"}},
          .act = rm};
}

}  // namespace escrow::cli
