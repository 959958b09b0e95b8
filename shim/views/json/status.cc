#include "shim/views/json/status.h"

#include <array>

#include "approvals/operations.h"
#include "audit/encoding.h"
#include "base/text.h"
#include "session/view/tools.h"
#include "shim/views/commits.h"
#include "shim/views/log_summary.h"
#include "shim/views/ports.h"
#include "shim/views/spending.h"
#include "shim/views/summary.h"

namespace escrow::views {
namespace {

using review::LogSummary;

std::vector<JsonObject> tally_json(const review::Tally& tally) {
  std::vector<JsonObject> objects;
  for (const auto& [subject, count] : tally.rows())
    objects.emplace_back().text("text", subject).number("count", count);
  return objects;
}

void add_traffic(JsonObject& json, const LogSummary& log) {
  std::vector<JsonObject> hosts;
  for (const auto& [place, counts] : log.hosts) {
    JsonObject& host = hosts.emplace_back().text("host", place.first).number("port", place.second);
    host.number("requests", counts.requests).number("connections", counts.connections);
    host.number("failed", counts.failed).number("unfinished", counts.unfinished);
  }
  std::vector<JsonObject> denied;
  for (const auto& [denial, count] : log.denials) {
    JsonObject& each = denied.emplace_back().text("host", denial.host).number("port", denial.port);
    each.text("reason", audit::name_of(denial.reason)).number("count", count);
    if (!denial.fix.empty()) each.text("fix", denial.fix);
  }
  json.objects("hosts", hosts).objects("denied", denied).number("quiet", log.quiet);
  json.objects("failed", tally_json(log.failed)).objects("forwarded", tally_json(log.forwarded));
  json.flag("truncated", log.is_partial);
}

void add_log_summary(JsonObject& json, const LogSummary& log) {
  add_traffic(json, log);
  json.number("tokens", log.input_tokens + log.output_tokens);
  json.number("input_tokens", log.input_tokens).number("output_tokens", log.output_tokens);
  add_spending(json, log.spending, false);
  std::vector<JsonObject> limits;
  for (const auto& [text, count] : log.limits.rows()) {
    const audit::Limit& event = log.limit_events.at(text);
    JsonObject& each = limits.emplace_back().text("limit", audit::name_of(event.resource));
    each.number("value", event.value).text("text", text).number("count", count);
  }
  json.objects("limits", limits).objects("denied_commands", tally_json(log.commands));
  json.objects("scrubbed", tally_json(log.scrubbed)).objects("signatures", tally_json(log.signatures));
  json.objects("logins", tally_json(log.logins)).objects("editor", tally_json(log.editor));
  json.flag("recordings_full", log.recordings_are_full);
  json.text("system", log.has_direct_run ? "direct" : "logged");
  json.object("log", log.damage.empty()
                         ? JsonObject().number("events", log.end.events).text("head", hex(log.end.hash))
                         : JsonObject().text("error", log.damage));
}

}  // namespace

JsonObject status_json(const review::Review& review, const LogSummary& log,
                       const supervisor::LiveStatus& live) {
  const session::Session& session = review.open_session().session();
  const session::Metadata& metadata = review.open_session().metadata();
  const fs::ChangeSet& set = review.set();
  JsonObject json;
  json.text("session", session.name()).text("workspace", metadata.workspace.str());
  json.flag("running", session.running());
  json.objects("stale_reads", stale_reads_as_json(review::find_stale_reads(session, metadata)));
  json.objects("moved", host_moves_as_json(review)).objects("git", commits_as_json(review));
  json.texts("git_notes", review::work_tree_notes(review));
  std::vector<std::string> outside;
  for (const AbsolutePath& path : stray_files(metadata, set)) outside.push_back(path.str());
  json.texts("outside", outside);
  std::vector<std::string> covered;
  for (const AbsolutePath& path : fs::find_covered_files(review.inspection().snapshot()))
    covered.push_back(session::name_in(metadata.workspace, path));
  json.texts("covered", covered);
  json.texts("refill", set.changes.empty() ? std::vector<std::string>()
                                           : session::refill_commands(metadata, set.scratch));
  std::vector<JsonObject> pending;
  for (const approvals::Pending& each : approvals::list(session)) pending.push_back(each.json());
  json.objects("pending", pending);
  json.objects("listening", listening_json(session, live)).objects("published", published_json(live));
  add_log_summary(json, log);
  return json;
}

JsonObject items_json(const review::Review& review) {
  constexpr auto kItemKinds = std::to_array<std::string_view>({"file", "tree", "git", "request"});
  const AbsolutePath& workspace = review.open_session().workspace();
  std::vector<JsonObject> items;
  for (const review::Item& item : review.items()) {
    JsonObject& json = items.emplace_back().text("name", item.name);
    json.text("kind", kItemKinds.at(static_cast<size_t>(item.kind))).text("details", item.details);
    json.texts("risks", item.risks);
    if (!item.conflict.empty()) json.text("conflict_reason", item.conflict);
    if (!item.request.empty()) json.text("request", item.request);
    std::vector<std::string> paths;
    paths.reserve(item.changes.size());
    for (const fs::Change* change : item.changes) paths.push_back(session::name_in(workspace, change->path));
    json.texts("paths", paths);
  }
  return JsonObject().text("session", review.open_session().session().name()).objects("items", items);
}

}  // namespace escrow::views
