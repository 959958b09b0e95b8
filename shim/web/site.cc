#include "shim/web/site.h"

#include "base/text.h"
#include "review/requests.h"
#include "shim/views/pending.h"
#include "shim/views/ports.h"
#include "shim/views/results.h"
#include "shim/web/documents.h"
#include "shim/web/page_files.h"

namespace escrow::web {
namespace {

Response json_response(const JsonObject& json) {
  return {.body = json.str()};
}

Response failure(int status, std::string_view message) {
  return {status, "text/plain; charset=utf-8", printable(message)};
}

Response static_file(std::string_view name) {
  const std::optional<std::string_view> text = page_file(name);
  if (!text) return failure(404, "there is no such page");
  return {.type = name.ends_with(".js")    ? "text/javascript; charset=utf-8"
                  : name.ends_with(".css") ? "text/css; charset=utf-8"
                  : name.ends_with(".svg") ? "image/svg+xml"
                                           : "text/html; charset=utf-8",
          .body = std::string(*text)};
}

uint64_t number_in(std::string_view text) {
  const std::optional<uint64_t> number = parse_number(text);
  if (!number) fail_usage("'{}' is not a number", text);
  return *number;
}

// On each line an id, a space, and a letter for the whole or for each hunk.
review::Answers parse_answers(std::string_view text) {
  review::Answers answers;
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() != 2 || words[1].empty() || words[1].find_first_not_of("yns") != std::string_view::npos)
      fail_usage("an answer must be an id, a space, and the letters y, n or s");
    review::Answer& answer = answers[std::string(words[0])];
    for (const char letter : words[1]) answer.choices.push_back(static_cast<review::Choice>(letter));
  }
  return answers;
}

Response result_response(bool done, const views::StyledText& report) {
  JsonObject json;
  return json_response(json.flag("done", done).text("report", report.plain()));
}

}  // namespace

Site::Site(const session::Session& session, session::Observer& observer)
    : session_(session), observer_(observer), activity_(session.log_path(), session.metadata().workspace) {}

Response Site::answer(const Request& request) {
  try {
    const std::vector<std::string_view> path = split(request.path, '/');
    return request.is_post ? post(path, request.body) : get(path);
  } catch (const review::Stale& stale) {
    return failure(409, stale.what());
  } catch (const UsageError& error) {
    return failure(400, error.what());
  } catch (const std::exception& error) {
    return failure(500, error.what());
  }
}

const review::Item& Site::item(std::string_view id) const {
  const review::Item* const found = current_ ? current_->review.find(id) : nullptr;
  if (found == nullptr) throw review::Stale();
  return *found;
}

Response Site::get(Path path) {
  const auto is = [&](std::string_view name, size_t size) { return path[0] == name && path.size() == size; };
  if (is("review", 2)) {
    current_ = std::make_unique<review::ReadOnlyReview>(session_, observer_);
    return current_->review.version() == path[1] ? json_response({})
                                                 : json_response(review_document(current_->review));
  }
  if (is("item", 3)) {
    const review::Item& found = item(path[1]);
    return json_response(item_document(current_->review, found, number_in(path[2])));
  }
  if (is("image", 3)) {
    const review::Item& found = item(path[1]);
    std::optional<review::Image> image = review::image_of(current_->review, found, path[2] == "new");
    if (!image) return failure(404, "that is not a picture");
    return {.type = image->type, .body = std::move(image->bytes), .is_staged = true};
  }
  if (is("activity", 2)) {
    const bool has_more = activity_.read_on();
    return json_response(activity_document(activity_, number_in(path[1])).flag("more", has_more));
  }
  if (is("live", 1)) {
    JsonObject json;
    json.flag("running", session_.running()).objects("questions", question_documents(session_));
    json.objects("listening", views::listening_json(session_, supervisor::live_status(session_).value_or(
                                                                  supervisor::LiveStatus())));
    return json_response(json.flag("undoable", fs::last_commit(session_.overlay_directory()).has_value()));
  }
  return static_file(is("", 1) ? "index.html" : path.back());
}

Response Site::post(Path path, std::string_view body) {
  const auto is = [&](std::string_view name, size_t size) { return path[0] == name && path.size() == size; };
  if (is("commit", 2)) {
    const review::AnswersResult result =
        review::apply_answers(session_, {std::string(path[1]), parse_answers(body)}, observer_);
    return result_response(result.status == review::ReviewStatus::done, views::report(result));
  }
  if (is("discard", 2)) {
    const review::DiscardResult result =
        review::discard(session_, {.version = std::string(path[1])}, observer_);
    return result_response(true, views::report(result));
  }
  if (is("question", 4) && (path[3] == "approve" || path[3] == "always" || path[3] == "deny")) {
    using review::Reply;
    const Reply how = path[3] == "approve"  ? Reply::approve
                      : path[3] == "always" ? Reply::always
                                            : Reply::deny;
    const approvals::Resolution resolution =
        review::reply(session_, {std::string(path[1]), std::string(path[2]), how});
    return json_response(JsonObject().text("report", printable(views::describe(resolution))));
  }
  if (is("undo", 1)) {
    const review::UndoResult result = review::undo(session_, observer_);
    return result_response(!result.stopped(), views::report(result));
  }
  return failure(404, "there is no such action");
}

}  // namespace escrow::web
