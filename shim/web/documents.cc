#include "shim/web/documents.h"

#include <algorithm>

#include "base/text.h"
#include "review/comparison.h"
#include "review/requests.h"
#include "review/visible.h"
#include "shim/views/summary.h"

namespace escrow::web {
namespace {

using review::visible;

// A long line counts against the limit on lines once for each so many bytes.
constexpr size_t kBytesInLine = 200;
constexpr size_t kLongestExcerpt = 64 << 10;

std::vector<std::string> all_visible(std::vector<std::string> texts) {
  for (std::string& text : texts) text = visible(text);
  return texts;
}

// Each piece starts with a digit: 1 for a changed word, plus 2 for an escape.
JsonObject hunk_document(const fs::Hunk& hunk, std::span<const fs::Hunk::Line> lines,
                         const review::Comparison& comparison) {
  std::vector<JsonObject> objects;
  for (const std::vector<review::Piece>& pieces : review::pieces_of(lines, comparison.crlf)) {
    const fs::Hunk::Line& line = lines[objects.size()];
    std::vector<std::string> texts;
    texts.reserve(pieces.size());
    for (const review::Piece& piece : pieces)
      texts.push_back("0123"[piece.changed + 2 * piece.escape] + piece.text);
    objects.emplace_back().text("sign", {&line.sign, 1}).texts("pieces", texts);
    if (!comparison.is_body && !line.text.ends_with('\n')) objects.back().flag("unended", true);
  }
  JsonObject json;
  json.number("old", hunk.old_line).number("new", hunk.new_line).text("heading", visible(hunk.heading));
  return json.objects("lines", objects);
}

}  // namespace

JsonObject review_document(const review::Review& review) {
  const session::OpenSession& opened = review.open_session();
  std::vector<JsonObject> items;
  items.reserve(review.items().size());
  for (const review::Item& item : review.items()) {
    JsonObject& json = items.emplace_back();
    json.text("id", item.id).text("section", review::title_of(item.section)).number("group", item.group);
    json.text("mark", {&item.mark, 1})
        .text("name", visible(item.name))
        .text("details", visible(item.details));
    if (item.needs_own_answer()) json.flag("own", true).texts("risks", all_visible(item.risks));
    if (!item.conflict.empty()) json.text("conflict", visible(item.conflict));
  }
  JsonObject json;
  json.text("version", review.version()).text("session", opened.session().name());
  json.text("workspace", visible(opened.workspace().str()));
  json.text("headline",
            visible(views::headline(opened.workspace(), review.set().changes, review.set().branches)));
  return json.objects("items", items);
}

JsonObject item_document(const review::Review& review, const review::Item& item, size_t most_lines) {
  const review::Comparison comparison = review::compare(review, item);
  std::vector<JsonObject> hunks;
  size_t spent = 0;
  size_t left_out = 0;
  for (const fs::Hunk& hunk : comparison.hunks) {
    size_t count = 0;
    while (count < hunk.lines.size() &&
           (spent += hunk.lines[count].text.size() / kBytesInLine + 1) <= most_lines)
      ++count;
    if (count > 0) hunks.push_back(hunk_document(hunk, std::span(hunk.lines).first(count), comparison));
    left_out += hunk.lines.size() - count;
  }
  std::vector<std::string> images;
  if (review::image_of(review, item, false)) images.emplace_back("old");
  if (review::image_of(review, item, true)) images.emplace_back("new");
  JsonObject json;
  json.texts("notes", all_visible(comparison.notes)).texts("images", images).number("left_out", left_out);
  return json.number("parts", comparison.divisible ? comparison.hunks.size() : 1).objects("hunks", hunks);
}

std::vector<JsonObject> question_documents(const session::Session& session) {
  std::vector<JsonObject> documents;
  for (const approvals::Pending& question : review::questions_of(session)) {
    const std::string_view body = question.request.body;
    std::vector<std::string> notes = review::describe(question, "").notes;
    if (body.size() > kLongestExcerpt) {
      notes.insert(notes.begin(),
                   fmt::format("Only the start of its {} is shown; `escrow pending {}` shows all",
                               byte_size(body.size()), question.id));
    }
    std::vector<std::string> lines;
    for (const std::string_view line : split(body.substr(0, kLongestExcerpt), '\n'))
      lines.push_back(visible(line));
    JsonObject& json = documents.emplace_back();
    json.text("id", question.id)
        .text("version", review::version_of(question))
        .text("title", visible(question.title()));
    json.texts("notes", all_visible(std::move(notes))).text("body", join(lines, "\n"));
  }
  return documents;
}

JsonObject activity_document(const review::Activity& activity, size_t first) {
  constexpr std::string_view kLanes[] = {"command", "write", "request", "session"};
  first = std::max(first, activity.forgotten());
  std::vector<JsonObject> moments;
  for (size_t i = first - activity.forgotten(); i < activity.moments().size(); ++i) {
    const review::Activity::Moment& moment = activity.moments()[i];
    JsonObject& json = moments.emplace_back();
    json.text("time", audit::to_log_time(moment.time))
        .text("lane", kLanes[static_cast<size_t>(moment.lane)])
        .text("program", visible(moment.program));
    json.texts("lines", all_visible(moment.lines))
        .number("count", moment.count)
        .flag("denied", moment.denied);
  }
  std::vector<JsonObject> hosts;
  for (const auto& [name, host] : activity.hosts()) {
    JsonObject& json = hosts.emplace_back();
    json.text("name", visible(name)).number("allowed", host.allowed).number("denied", host.denied);
    json.number("sent", host.sent).number("received", host.received);
  }
  JsonObject json;
  return json.number("first", first).objects("moments", moments).objects("hosts", hosts);
}

}  // namespace escrow::web
