#include "shim/views/json/results.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "session/workspace.h"
#include "shim/views/results.h"
#include "shim/views/sessions.h"

namespace escrow::views {
namespace {

JsonObject in_session(std::string_view session, const AbsolutePath& workspace) {
  return JsonObject().text("session", session).text("workspace", workspace.str());
}

std::vector<JsonObject> with_reasons(const AbsolutePath& workspace, const std::vector<fs::Conflict>& paths) {
  std::vector<JsonObject> objects;
  for (const auto& [path, reason] : paths)
    objects.emplace_back().text("path", session::name_in(workspace, path)).text("reason", reason);
  return objects;
}

std::vector<JsonObject> outdated_json(const AbsolutePath& workspace, const std::vector<fs::Outdated>& paths) {
  std::vector<JsonObject> objects;
  for (const auto& [path, touched] : paths)
    objects.emplace_back().text("path", session::name_in(workspace, path)).flag("touched", touched);
  return objects;
}

std::vector<std::string> names_in(const AbsolutePath& workspace, const std::vector<AbsolutePath>& paths) {
  std::vector<std::string> names;
  names.reserve(paths.size());
  for (const AbsolutePath& path : paths) names.push_back(session::name_in(workspace, path));
  return names;
}

std::vector<JsonObject> refs_json(const review::CommitResult& result) {
  std::vector<JsonObject> objects;
  for (const fs::BranchChange& branch : result.files.branches) {
    JsonObject& json = objects.emplace_back();
    json.text("repository", session::name_in(result.workspace, branch.repository)).text("ref", branch.ref);
    json.number("gained", branch.commits).flag("deleted", branch.deleted).flag("diverged", branch.diverged);
    json.flag("uncommitted", branch.uncommitted).flag("mixed", branch.mixed);
    if (!branch.landed.empty()) json.text("lands_at", branch.landed);
  }
  return objects;
}

// Where `bytes` can be cut without parting a character, or a backslash from what follows it.
size_t safe_end(std::string_view bytes) {
  constexpr size_t kLongestTail = 3;
  for (size_t i = bytes.size() - std::min(bytes.size(), kLongestTail); i < bytes.size(); ++i) {
    if (bytes[i] == '\\' || static_cast<unsigned char>(bytes[i]) >= 0xc0) return i;
  }
  return bytes.size();
}

}  // namespace

JsonObject result_json(const review::CommitResult& result) {
  const approvals::BatchResult& outbox = result.outbox;
  std::vector<JsonObject> requests(outbox.due.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    requests[i].text("id", outbox.due[i].id).text("request", outbox.due[i].title());
    requests[i].flag("sent", i < outbox.sent.size());
    if (i < outbox.sent.size()) requests[i].number("status", outbox.sent[i].status);
    if (i == outbox.sent.size() && outbox.failure) requests[i].text("error", *outbox.failure);
  }
  std::vector<JsonObject> skipped(outbox.skipped.size());
  std::ranges::transform(outbox.skipped, skipped.begin(), &approvals::Pending::json);

  const AbsolutePath& workspace = result.workspace;
  JsonObject json = in_session(result.session, workspace);
  json.flag("committed", !result.dry_run && !result.stopped());
  if (result.stopped() || outbox.has_failed()) json.text("error", trim(report(result).plain()));
  if (result.branch && !result.branch->tip.empty() && !result.stopped())
    json.text("branch", result.branch->name).text("commit", result.branch->tip);
  if (result.branch) json.objects("left_out", with_reasons(workspace, result.branch->left_out));
  json.texts("in_commits", result.in_commits).texts("rejected", result.rejected);
  json.objects("requests", requests).objects("skipped", skipped);
  json.objects("conflicts", with_reasons(workspace, result.files.conflicts));
  json.objects("settled", with_reasons(workspace, result.files.settled));
  json.objects("git", refs_json(result)).texts("git_notes", result.work_tree_notes);
  json.objects("outdated", outdated_json(workspace, result.files.outdated));
  json.objects("withheld", with_reasons(workspace, result.files.withheld));
  return json.number("remaining", result.files.remaining);
}

JsonObject result_json(const review::DiscardResult& result) {
  JsonObject json = in_session(result.session, result.workspace);
  json.number("changes", result.files.changes).number("requests", result.requests);
  if (result.files.kept) json.text("checkpoint", fs::kDiscarded);
  json.texts("dropped_checkpoints", result.dropped_checkpoints);
  json.texts("in_commits", result.in_commits);
  return json.objects("outdated", outdated_json(result.workspace, result.files.outdated));
}

JsonObject result_json(const review::UndoResult& result) {
  JsonObject json = in_session(result.session, result.workspace);
  json.flag("undone", !result.stopped()).number("restored", result.files.restored);
  if (result.stopped()) json.text("error", trim(report(result).plain()));
  return json.objects("conflicts", with_reasons(result.workspace, result.files.conflicts));
}

JsonObject result_json(const review::RewindResult& result) {
  std::vector<JsonObject> changes;
  for (const fs::Change& change : result.changes) {
    JsonObject& each = changes.emplace_back().text("path", session::name_in(result.workspace, change.path));
    each.text("kind", fs::name_of(change.kind));
    if (change.from) each.text("from", session::name_in(result.workspace, *change.from));
  }
  std::vector<JsonObject> sent;
  for (const review::Sent& traffic : result.sent) {
    JsonObject& each = sent.emplace_back().text("place", traffic.place).number("count", traffic.count);
    if (!traffic.method.empty()) each.text("method", traffic.method).text("path", traffic.path);
  }
  JsonObject json = in_session(result.session, result.workspace);
  json.text("checkpoint", result.checkpoint).texts("paths", names_in(result.workspace, result.paths));
  json.text("undo", result.undo).objects("changes", changes);
  json.texts("committed", names_in(result.workspace, result.committed));
  return json.objects("sent", sent).number("held", result.held);
}

JsonObject result_json(const review::PruneResult& result) {
  std::vector<std::string> removed;
  std::vector<JsonObject> kept;
  for (const auto& [session, reason] : result.outcomes) {
    if (reason) {
      kept.emplace_back().text("session", session).text("reason", explain({session, *reason}));
    } else {
      removed.push_back(session);
    }
  }
  return JsonObject().texts("removed", removed).objects("kept", kept).flag("dry_run", result.dry_run);
}

JsonObject result_json(const review::Siblings& siblings) {
  std::vector<JsonObject> failures;
  for (const auto& [session, error] : siblings.failures)
    failures.emplace_back().text("session", session).text("error", error);
  JsonObject json;
  json.texts("discarded", siblings.discarded).objects("failures", failures).flag("spared", siblings.spared);
  if (siblings.parent) json.text("parent", *siblings.parent);
  return json;
}

JsonObject result_json(const approvals::Resolution& resolution) {
  constexpr auto kActions = std::to_array<std::string_view>({"approved", "denied", "sent", "dropped"});
  JsonObject json;
  json.text("id", resolution.id).text("action", kActions.at(static_cast<size_t>(resolution.action)));
  json.text("request", resolution.title).texts("others", resolution.others);
  if (resolution.action == approvals::Resolution::Action::sent) json.number("status", resolution.status);
  return json;
}

void print_json_text(terminal::Output& out, std::string before,
                     const std::function<void(const fs::Output&)>& read) {
  before += '"';
  std::string waiting;
  const auto print = [&](size_t size) {
    constexpr std::string_view kOpening = R"("":")";
    const std::string member = JsonObject().text("", std::string_view(waiting).substr(0, size)).members();
    out.write(std::exchange(before, {}));
    out.write(std::string_view(member).substr(kOpening.size(), member.size() - kOpening.size() - 1));
    waiting.erase(0, size);
  };
  read([&](std::string_view bytes) { print(safe_end(waiting.append(bytes))); });
  print(waiting.size());
  out.write("\"");
}

}  // namespace escrow::views
