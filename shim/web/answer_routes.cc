// Answers, edits and comments, and the decisions that apply them. The review model gives each its meaning.
#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "review/answers/keys.h"
#include "review/discard.h"
#include "review/visible.h"
#include "shim/views/results.h"
#include "shim/web/documents.h"
#include "shim/web/route.h"
#include "shim/web/session_cache.h"

namespace escrow::web {
namespace {

using review::Choice;
using review::Reach;

Response marks_response(OpenReview& open) {
  return json_response(marks_document(open));
}

bool is_wide(Reach reach) {
  return reach > Reach::rest_of_item;
}

Response get_keys(Call& /*call*/) {
  std::vector<JsonObject> keys;
  for (const review::KeyBinding& binding : review::key_map()) {
    if (!binding.in_page) continue;
    JsonObject& json = keys.emplace_back();
    json.text("key", {&binding.key, 1}).text("action", binding.action).text("help", binding.help);
    json.flag("answers", binding.choice.has_value()).flag("wide", is_wide(binding.reach));
  }
  return json_response(JsonObject().objects("keys", keys));
}

// Of a key, or of a button: "y-hunk".
std::pair<Choice, Reach> meaning_of(std::string_view name) {
  using Button = std::pair<std::string_view, Reach>;
  constexpr auto kButtons = std::to_array<Button>({{"-hunk", Reach::hunk},
                                                   {"-item", Reach::item},
                                                   {"-group", Reach::group},
                                                   {"-ordinary", Reach::ordinary}});
  const review::KeyBinding* const key = name.size() == 1 ? review::find_key(name[0]) : nullptr;
  if (key != nullptr && key->choice) return {*key->choice, key->reach};
  for (const auto& [suffix, reach] : kButtons) {
    if (name.find_first_of("ynsu") == 0 && name.substr(1) == suffix)
      return {static_cast<Choice>(name[0]), reach};
  }
  fail_usage("'{}' is not an answer", name);
}

// The body's first line is the filter. With one, an answer for many items reaches only those that the page
// shows, whose ids are the other lines.
Response post_answer(Call& call) {
  const auto [choice, reach] = meaning_of(call.argument(1));
  const std::vector<std::string_view> lines = split(call.body(), '\n');
  review::AnswerRequest request = {.item = call.argument(2),
                                   .hunk = call.number(3),
                                   .choice = choice,
                                   .reach = reach,
                                   .filter = review::ItemFilter(lines.at(0)),
                                   .confirmed = call.argument(4) == "confirmed"};
  request.filter.only_new = false;
  if (is_wide(reach) && !lines[0].empty()) request.filter.ids.emplace(lines.begin() + 1, lines.end());

  const Locked<OpenReview> open = call.cache().review();
  if (is_wide(reach)) open->review.require_version(call.argument(0));
  const review::AnswerOutcome outcome = open->answers().answer(request);
  JsonObject json = marks_document(*open);
  if (outcome.next) json.text("next", outcome.next->item->id).number("next_hunk", outcome.next->hunk);
  return json_response(json.number("kept", outcome.kept).text("warning", review::visible(outcome.warning)));
}

Response get_marks(Call& call) {
  const Locked<OpenReview> open = call.cache().review();
  return revision_of(*open) == call.argument(0) ? json_response({}) : marks_response(*open);
}

Response post_see(Call& call) {
  const Locked<OpenReview> open = call.cache().review();
  for (const std::string_view id : split(call.body(), '\n')) {
    try {
      open->answers().see(open->item(id));
    } catch (const Error&) {
      // It has changed or gone since, so there is nothing to note.
    }
  }
  return json_response({});
}

Response post_see_all(Call& call) {
  const Locked<OpenReview> open = call.cache().review();
  open->review.require_version(call.argument(0));
  open->answers().see_all();
  return json_response({});
}

Response get_draft(Call& call) {
  const Locked<OpenReview> open = call.cache().review();
  const review::Item& item = open->item(call.argument(0));
  review::ReviewState& answers = open->answers();
  const review::Comparison& comparison = answers.comparison(item);
  if (!comparison.editable) fail_usage("{} cannot be edited", item.name);
  review::Answer answer = {.edited = answers.edit_of(item)};
  for (const char letter : answers.letters(item)) answer.choices.push_back(static_cast<Choice>(letter));
  return json_response(editable_document(review::draft_of(open->review, item, comparison, answer)));
}

Response set_edit(Call& call, const std::optional<std::string>& text) {
  const Locked<OpenReview> open = call.cache().review();
  open->answers().set_edit(open->item(call.argument(0)), text);
  return marks_response(*open);
}

Response post_keep_both(Call& call) {
  const Locked<OpenReview> open = call.cache().review();
  open->answers().keep_both(open->item(call.argument(0)));
  return marks_response(*open);
}

Response post_comment(Call& call) {
  const Locked<OpenReview> open = call.cache().review();
  open->answers().comment(open->item(call.argument(0)), call.number(2), call.argument(1) == "old",
                          std::string(call.body()));
  return marks_response(*open);
}

Response post_uncomment(Call& call) {
  session::Feedback(call.session()).remove(call.argument(0));
  return marks_response(*call.cache().review());
}

Response get_feedback(Call& call) {
  return json_response(JsonObject().text("text", session::Feedback(call.session()).text()));
}

Response post_clear_feedback(Call& call) {
  session::Feedback(call.session()).clear();
  return marks_response(*call.cache().review());
}

// Throws `Stale` unless the stored answers are those that the page shows.
Locked<OpenReview> review_as_shown(Call& call) {
  Locked<OpenReview> open = call.cache().review();
  if (revision_of(*open) != call.argument(0)) throw review::Stale();
  return open;
}

Response get_warnings(Call& call) {
  const std::vector<std::string> warnings = review_as_shown(call)->answers().warnings();
  return json_response(
      JsonObject().texts("warnings", all_visible(warnings)).text("revision", call.argument(0)));
}

Response apply_request(Call& call, const review::AnswersRequest& request) {
  const review::AnswersResult result = review::apply_answers(call.session(), request, call.observer());
  return call.report(views::report(result), result.status == review::ReviewStatus::done);
}

Response post_apply(Call& call) {
  const review::AnswersRequest request = review_as_shown(call)->answers().request(true);
  return apply_request(call, request);
}

// With answers of its own: on each line an id, a space, and a letter for the whole or for each hunk. The
// line "confirmed" answers the questions about them.
Response post_commit(Call& call) {
  review::AnswersRequest request = {.version = call.argument(0)};
  for (const std::string_view line : split(call.body(), '\n')) {
    if (line == "confirmed") request.confirmed = true;
    if (line.empty() || line == "confirmed") continue;
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() != 2 || words[1].empty() || words[1].find_first_not_of("yns") != std::string_view::npos)
      fail_usage("an answer must be an id, a space, and the letters y, n or s");
    review::Answer& answer = request.answers[std::string(words[0])];
    for (const char letter : words[1]) answer.choices.push_back(static_cast<Choice>(letter));
  }
  return apply_request(call, request);
}

Response post_discard(Call& call) {
  return call.report(
      views::report(review::discard(call.session(), {.version = call.argument(0)}, call.observer())));
}

Response get_undo_effect(Call& call) {
  return json_response(JsonObject().text(
      "effect", review::describe_undo(call.session()).value_or("There is nothing to undo.")));
}

Response post_undo(Call& call) {
  if (!review::describe_undo(call.session())) return failure(409, "this session has no commit to undo");
  const review::UndoResult result = review::undo(call.session(), call.observer());
  return call.report(views::report(result), !result.stopped());
}

}  // namespace

Routes answer_routes() {
  return {{kGet, "keys", get_keys},
          {kGet, "marks/:revision", get_marks},
          {kPost, "answer/:version/:meaning/:id/:hunk/:leave", post_answer},
          {kPost, "see", post_see},
          {kPost, "see-all/:version", post_see_all},
          {kGet, "draft/:id", get_draft},
          {kPost, "edit/:id", [](Call& call) { return set_edit(call, std::string(call.body())); }},
          {kPost, "unedit/:id", [](Call& call) { return set_edit(call, std::nullopt); }},
          {kPost, "both/:id", post_keep_both},
          {kPost, "comment/:id/:side/:line", post_comment},
          {kPost, "uncomment/:comment", post_uncomment},
          {kGet, "feedback", get_feedback},
          {kPost, "feedback/clear", post_clear_feedback},
          {kGet, "warnings/:revision", get_warnings},
          {kPost, "apply/:revision", post_apply},
          {kPost, "commit/:version", post_commit},
          {kPost, "discard/:version", post_discard},
          {kGet, "undo-effect", get_undo_effect},
          {kPost, "undo", post_undo}};
}

}  // namespace escrow::web
