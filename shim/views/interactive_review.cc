#include "shim/views/interactive_review.h"

#include <memory>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "shim/views/log_summary.h"
#include "shim/views/results.h"
#include "shim/views/review/item_prompt.h"
#include "shim/views/review/questions.h"
#include "shim/views/summary.h"

namespace escrow::views {
namespace {

using review::ReviewState;
using review::ReviewStatus;
using terminal::Style;

class InteractiveReview {
 public:
  InteractiveReview(const session::Session& session, const ReviewOptions& options)
      : session_(session), options_(options), dialog_(options.stream), out_(dialog_.out()) {}

  ~InteractiveReview() {
    for (const AbsolutePath& draft : drafts_)
      out_.line("An edit of yours was not committed. It is in " + printable(draft.str()));
  }

  ReviewStatus run() {
    // What the person names is asked about even if it has an answer.
    open(options_.paths.empty() ? "us" : "usyn");
    if (!options_.paths.empty() && state_->select(prompt_->scope()).empty())
      fail_usage("nothing is staged at {}: `escrow status` lists what is", options_.paths.front().str());
    show_opening();
    if (!options_.is_patch && options_.paths.empty()) ask_questions(dialog_, session_);
    while (true) {
      prompt_->run();
      const Decision decision = decide();
      if (decision == Decision::go_back) continue;
      if (decision == Decision::leave) return ReviewStatus::done;
      try {
        return apply();
      } catch (const review::Stale& stale) {
        out_.line('\n' + out_.styled(Style::yellow, stale.what()) +
                  "\nHere is what is new. Your other answers stand.");
        open("u");
      } catch (const Error& error) {
        // The answers are kept, so that the person can mend one or try again.
        if (options_.is_patch) throw;
        out_.line(out_.styled(Style::red, error.what()));
        has_failed_ = true;
      }
    }
  }

 private:
  enum class Decision { apply, go_back, leave };

  const review::Review& review() const { return current_->review; }

  // Reads the session afresh.
  void open(std::string stops) {
    auto next = std::make_unique<review::ReadOnlyReview>(session_, terminal::observer());
    has_failed_ = prompt_.has_value();
    prompt_.reset();
    if (state_) {
      state_->move_to(next->review);
    } else {
      state_.emplace(next->review,
                     options_.is_patch ? ReviewState::Storage::memory : ReviewState::Storage::session);
    }
    current_ = std::move(next);
    prompt_.emplace(dialog_, review(), *state_, options_, std::move(stops), drafts_);
  }

  void show_opening() {
    out_.line(fmt::format("session {}: {}", out_.styled(Style::bold, session_.name()),
                          printable(headline(review().open_session().workspace(), review().set().changes,
                                             review().set().branches))));
    const review::AnswerTally tally = state_->tally(prompt_->scope());
    if (tally.accepted + tally.rejected + tally.skipped == 0) return;
    out_.line(
        fmt::format("Your earlier answers stand: {} accepted, {} rejected, {} skipped. k goes back to them.",
                    with_commas(tally.accepted), with_commas(tally.rejected), with_commas(tally.skipped)));
  }

  Decision decide() {
    if (!options_.is_patch) {
      out_.line("");
      show_log_summary(out_, review::summarize_log(session_, session_.metadata()));
    }
    while (true) {
      state_->refresh();
      const uint64_t shown = state_->revision();
      const Decision decision = confirm();
      state_->refresh();
      if (decision != Decision::apply || state_->revision() == shown) return decision;
      out_.line(out_.painted(Style::yellow, "Your answers have just been changed in another review."));
    }
  }

  Decision confirm() {
    const review::ItemFilter& scope = prompt_->scope();
    const review::AnswerTally tally = state_->tally(scope);
    if (tally.accepted + tally.rejected == 0) {
      if (tally.skipped + tally.unread > 0) out_.line("Nothing was changed.");
      return Decision::leave;
    }
    const std::vector<std::string> questions =
        review::questions_about(review(), state_->request(false, scope).answers);
    const auto is_meant = [&] {
      return questions.empty() || dialog_.confirm("", "Go on, though git commits keep those changes?");
    };
    if (options_.is_patch) {
      for (const std::string& question : questions)
        out_.line(out_.painted(Style::yellow, review::visible(question)));
      if (!is_meant()) throw Dialog::Cancelled();
      return Decision::apply;
    }

    for (const std::string& warning : state_->warnings(scope))
      out_.line(out_.painted(Style::yellow, review::visible(warning)));
    std::vector<Dialog::Key> keys = {{'y', "do it; the rest stays staged, and `escrow undo` takes it back"},
                                     {'n', "leave, with nothing changed and your answers kept"},
                                     {'k', "go back"}};
    if (tally.unread > 0) {
      out_.line(fmt::format("Still unread, and staying staged: {}.", counted(tally.unread, "item")));
      keys.push_back({'u', "go to the next unread change"});
    }
    const char key = dialog_.ask(fmt::format("Commit {} accepted and drop {} rejected?",
                                             with_commas(tally.accepted), with_commas(tally.rejected)),
                                 keys);
    if (key == 'q' && !prompt_->has_answered() && !has_failed_) {
      out_.line("Nothing was changed.");
      return Decision::leave;
    }
    if (key == 'n' || key == 'q') throw Dialog::Cancelled();
    if (key == 'y' && is_meant()) return Decision::apply;
    key == 'u' ? prompt_->go_to_unread() : prompt_->go_back();
    return Decision::go_back;
  }

  ReviewStatus apply() {
    dialog_.release();
    const review::AnswersRequest request = state_->request(true, prompt_->scope());
    const review::AnswersResult result = review::apply_answers(session_, request, terminal::observer());
    show(out_, report(result));
    if (result.status != ReviewStatus::done) return result.status;
    for (const auto& [id, answer] : request.answers) {
      if (!answer.edited || answer.choices.front() != review::Choice::accept) continue;
      const AbsolutePath draft = draft_path(session_, *review().find(id));
      remove_tree(draft);
      drafts_.erase(draft);
    }
    return ReviewStatus::done;
  }

  const session::Session& session_;
  const ReviewOptions& options_;
  Dialog dialog_;
  terminal::Output& out_;
  std::set<AbsolutePath> drafts_;
  std::unique_ptr<review::ReadOnlyReview> current_;
  std::optional<ReviewState> state_;
  std::optional<ItemPrompt> prompt_;
  bool has_failed_ = false;  // an attempt to apply the answers
};

}  // namespace

ReviewStatus review_interactively(const session::Session& session, const ReviewOptions& options) {
  try {
    return InteractiveReview(session, options).run();
  } catch (const Dialog::Cancelled&) {
    terminal::say(options.is_patch ? "nothing was changed" : "nothing was changed; your answers are kept");
    return ReviewStatus::stopped;
  }
}

}  // namespace escrow::views
