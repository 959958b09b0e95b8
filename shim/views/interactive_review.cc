#include "shim/views/interactive_review.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <memory>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "fs/overlay/contents.h"
#include "review/answers.h"
#include "review/requests.h"
#include "shim/terminal/editor.h"
#include "shim/terminal/keyboard.h"
#include "shim/terminal/messages.h"
#include "shim/terminal/observer.h"
#include "shim/views/hunk_view.h"
#include "shim/views/log_summary.h"
#include "shim/views/pending.h"
#include "shim/views/results.h"
#include "shim/views/summary.h"

namespace escrow::views {
namespace {

using terminal::Keyboard;
using terminal::Style;

// Screen rows that are reserved for an item's name and the question.
constexpr size_t kReservedRows = 7;

struct Key {
  char letter;
  std::string_view help;
  bool is_offered = true;
};

// Thrown when the person leaves the review.
struct Cancelled {};

class InteractiveReview {
 public:
  InteractiveReview(const session::Session& session, const ReviewOptions& options)
      : session_(session), options_(options), out_({.stream = options.stream}) {}

  ~InteractiveReview() {
    for (const AbsolutePath& draft : drafts_)
      out_.line("An edit of yours was not committed. It is in " + printable(draft.str()));
  }

  review::ReviewStatus run() {
    refresh();
    out_.line(fmt::format("session {}: {}", out_.styled(Style::bold, session_.name()),
                          printable(headline(review().open_session().workspace(), review().set().changes,
                                             review().set().branches))));
    if (!options_.is_patch && options_.paths.empty()) ask_questions();
    while (true) {
      while (position_.step < items_.size()) ask_about_item();
      if (!confirm()) continue;
      keyboard_.release();
      try {
        return finish();
      } catch (const review::Stale& stale) {
        out_.line('\n' + out_.styled(Style::yellow, stale.what()) +
                  "\nHere is what is new. Your other answers stand.");
        refresh();
      } catch (const Error& error) {
        // The answers are kept, so that the person can mend one or try again.
        if (options_.is_patch) throw;
        out_.line(out_.styled(Style::red, error.what()));
      }
    }
  }

 private:
  struct Position {
    size_t step = 0;
    size_t hunk = 0;
  };

  const review::Review& review() const { return current_->review; }

  // Reads the session again, and lists the items that have no answer yet.
  void refresh() {
    current_ = std::make_unique<review::ReadOnlyReview>(session_, terminal::observer());
    std::erase_if(answers_, [&](const auto& each) { return review().find(each.first) == nullptr; });
    items_.clear();
    for (const review::Item& item : review().items()) {
      if (!answers_.contains(item.id) && is_named(item)) items_.push_back(&item);
    }
    if (items_.empty() && answers_.empty() && !options_.paths.empty())
      fail_usage("nothing is staged at {}: `escrow status` lists what is", options_.paths.front().str());
    position_ = {};
    history_.clear();
    compared_.reset();
  }

  bool is_named(const review::Item& item) const {
    if (options_.is_patch && item.kind == review::Item::Kind::request) return false;
    return options_.paths.empty() || std::ranges::any_of(options_.paths, [&](const AbsolutePath& path) {
             return std::ranges::any_of(item.changes, [&](const fs::Change* change) {
               return path.contains(change->path) || (change->from && path.contains(*change->from));
             });
           });
  }

  Viewport viewport() const {
    winsize size = {};
    if (::ioctl(options_.stream, TIOCGWINSZ, &size) < 0 || size.ws_col == 0) return {};
    return {std::max<size_t>(size.ws_row, 2 * kReservedRows) - kReservedRows, size.ws_col};
  }

  char ask(std::string_view question, const std::vector<Key>& keys) {
    std::string letters;
    for (const Key& key : keys) {
      if (key.is_offered) letters += {key.letter, ','};
    }
    while (true) {
      keyboard_.listen();
      out_.write(out_.painted(Style::bold, question) +
                 out_.painted(Style::cyan, fmt::format(" [{}?] ", letters)));
      out_.flush();
      const char pressed = keyboard_.next();
      out_.line(pressed > ' ' && pressed < '\x7f' ? std::string(1, pressed) : "");
      if (pressed == Keyboard::kInterrupt) throw Cancelled();
      if (pressed == Keyboard::kEnd) return 'q';
      if (pressed != ',' && letters.find(pressed) != std::string::npos) return pressed;
      for (const Key& key : keys) {
        if (key.is_offered)
          out_.line(fmt::format("  {}  {}", out_.painted(Style::cyan, {&key.letter, 1}), key.help));
      }
      out_.line(out_.painted(Style::dim, "  Ctrl-C leaves, with nothing changed"));
    }
  }

  void show_heading(std::string_view title, size_t step, size_t steps) {
    const std::string text = fmt::format(" {}  {}/{} ", title, with_commas(step), with_commas(steps));
    std::string rule;
    for (size_t column = text.size() + 2; column < std::min<size_t>(viewport().columns, 100); ++column)
      rule += "─";
    out_.line('\n' + out_.painted(Style::dim, "──") + out_.painted(Style::bold, text) +
              out_.painted(Style::dim, rule));
  }

  void move_to(Position position) { history_.push_back(std::exchange(position_, position)); }

  void go_back() {
    position_ = history_.back();
    history_.pop_back();
  }

  review::Choice choice_for(char key) const {
    if (key == 'y' || key == 'a' || key == 'Y') return review::Choice::accept;
    return key == 's' || key == 'S' || options_.is_patch ? review::Choice::skip : review::Choice::reject;
  }

  std::vector<Key> keys_for(const review::Item& item, const review::Comparison& comparison) const {
    const bool is_patch = options_.is_patch;
    const bool has_hunks = comparison.divisible;
    const bool has_similar =
        position_.step + 1 < items_.size() && items_[position_.step + 1]->group == item.group;
    return {{'y', item.kind == review::Item::Kind::request ? "accept: send it, after the files"
                  : item.conflict.empty()                  ? "accept: commit it"
                                          : "accept: commit it in place of what you have there"},
            {'n', is_patch ? "leave it staged" : "reject: drop it"},
            {'s', "skip: leave it staged", !is_patch},
            {'a', "y for this hunk and the file's later ones", has_hunks},
            {'d', "n for this hunk and the file's later ones", has_hunks},
            {'Y', "y for this and the rest of its kind: the same section, and the same risk", has_similar},
            {'N', "n for the same", has_similar},
            {'S', "s for the same", has_similar && !is_patch},
            {'e', "edit it in $EDITOR first", comparison.editable},
            {'v', "view all of it in the pager"},
            {'k', "go back", !history_.empty()},
            {'q', is_patch ? "commit what is accepted, and leave the rest staged" : "skip the rest"}};
  }

  void ask_about_item() {
    const review::Item& item = *items_[position_.step];
    review::Answer& answer = answers_[item.id];
    if (compared_ != position_.step) comparison_ = review::compare(review(), item, answer.edited);
    compared_ = position_.step;
    const size_t parts = comparison_.divisible ? comparison_.hunks.size() : 1;
    answer.choices.resize(parts, review::Choice::skip);
    position_.hunk = std::min(position_.hunk, parts - 1);

    show_heading(review::title_of(item.section), position_.step + 1, items_.size());
    out_.line(line_for(item).render(out_) +
              out_.painted(Style::yellow, answer.edited ? "  as you edited it" : ""));
    if (item.kind == review::Item::Kind::file && item.needs_own_answer())
      out_.line("  " + out_.styled(Style::dim, fmt::format("{}  {}", fs::name_of(item.changes.front()->kind),
                                                           item.details)));
    const std::span<const fs::Hunk> hunks = comparison_.hunks;
    show_comparison(out_, comparison_, parts > 1 ? hunks.subspan(position_.hunk, 1) : hunks, viewport());
    const std::string what = parts > 1 ? fmt::format("hunk {} of {}", position_.hunk + 1, parts) : "this";
    const char key = ask(fmt::format("{} {}?", options_.is_patch ? "Commit" : "Accept", what),
                         keys_for(item, comparison_));

    if (key == 'k') return go_back();
    if (key == 'q') return move_to({items_.size()});
    if (key == 'v') return view(line_for(item).render(out_), comparison_);
    if (key == 'e') return edit(item, answer);
    const bool for_kind = key == 'Y' || key == 'N' || key == 'S';
    const size_t end = for_kind || key == 'a' || key == 'd' ? parts : position_.hunk + 1;
    std::fill(answer.choices.begin() + position_.hunk, answer.choices.begin() + end, choice_for(key));
    size_t next = position_.step + 1;
    for (; for_kind && next < items_.size() && items_[next]->group == item.group; ++next)
      answers_[items_[next]->id].choices = {choice_for(key)};
    move_to(end < parts ? Position{position_.step, end} : Position{next});
  }

  // The command is waiting, so these answers take effect at once.
  void ask_questions() {
    const std::vector<approvals::Pending> questions = review::questions_of(session_);
    for (size_t i = 0; i < questions.size();) {
      const review::Comparison comparison = review::describe(questions[i]);
      const std::string title = review::visible(questions[i].title());
      show_heading("Waiting for you", i + 1, questions.size());
      out_.line(title);
      show_comparison(out_, comparison, comparison.hunks, viewport());
      const char key =
          ask("Let it pass now?", {{'y', "approve it"},
                                   {'a', "approve it, and do not ask this again in this session"},
                                   {'n', "deny it"},
                                   {'s', "skip: let it wait"},
                                   {'v', "view all of it in the pager"}});
      if (key == 'v') {
        view(title, comparison);
        continue;
      }
      const approvals::Pending& question = questions[i++];
      if (key == 's' || key == 'q') continue;
      try {
        const review::Reply how = key == 'y'   ? review::Reply::approve
                                  : key == 'a' ? review::Reply::always
                                               : review::Reply::deny;
        out_.line(
            printable(describe(review::reply(session_, {question.id, review::version_of(question), how}))));
      } catch (const Error& error) {
        out_.line(out_.styled(Style::red, error.what()));
      }
    }
  }

  void view(const std::string& title, const review::Comparison& comparison) {
    out_.flush();
    keyboard_.release();
    try {
      terminal::Output paged({.stream = options_.stream, .paged = true});
      paged.line(title);
      show_comparison(paged, comparison, comparison.hunks, {});
    } catch (const terminal::ReaderGone&) {
      // The person has left the pager.
    }
  }

  // Nothing if the editor fails. The file stays until its text is committed.
  std::optional<std::string> edit_text(const std::string& name, const std::string& text) {
    const AbsolutePath draft = session_.directory() / name;
    out_.flush();
    keyboard_.release();
    try {
      publish_file(draft, text);
      terminal::run_editor(draft);
      drafts_.insert(draft);
      return read_all(open_file(draft, O_RDONLY).get(), fs::kLargestMerge, draft.str());
    } catch (const Error& error) {
      out_.line(out_.styled(Style::red, error.what()));
      if (!drafts_.contains(draft)) remove_tree(draft);
      return std::nullopt;
    }
  }

  // The command chose the file's name, so only a plain extension of it is passed to the editor.
  static std::string draft_name(const review::Item& item) {
    const std::string_view name = item.changes.empty() ? "" : item.changes.front()->path.name();
    const std::string_view extension = name.substr(name.rfind('.') + 1);
    const bool is_plain =
        extension.size() < std::min<size_t>(name.size(), 8) &&
        std::ranges::all_of(extension, [](unsigned char c) { return std::isalnum(c) != 0; });
    return fmt::format("edit-{}.{}", item.id, is_plain ? extension : "txt");
  }

  void edit(const review::Item& item, review::Answer& answer) {
    const std::string draft = review::draft_of(review(), item, comparison_, answer);
    std::optional<std::string> text = edit_text(draft_name(item), draft);
    if (!text) return;
    // Editors end the last line, which would change the last value of a form.
    if (comparison_.is_body && !draft.ends_with('\n') && text->ends_with('\n')) text->pop_back();
    answer = {{review::Choice::skip}, std::move(text)};
    compared_.reset();
  }

  size_t count(review::Choice choice) const {
    return std::ranges::count_if(
        answers_, [&](const auto& each) { return std::ranges::count(each.second.choices, choice) > 0; });
  }

  // False if the person goes back.
  bool confirm() {
    if (options_.is_patch) return true;
    out_.line("");
    show_log_summary(out_, review::summarize_log(session_.log_path()));
    if (count(review::Choice::accept) + count(review::Choice::reject) == 0) return true;
    const auto sends = std::ranges::count_if(answers_, [&](const auto& each) {
      return review().find(each.first)->kind == review::Item::Kind::request &&
             each.second.choices.front() == review::Choice::accept;
    });
    if (sends > 0)
      out_.line(out_.painted(Style::yellow, fmt::format("This sends {}. No undo can take that back.",
                                                        counted(sends, "held request"))));
    const char key = ask(
        fmt::format("Commit {} accepted and drop {} rejected?", with_commas(count(review::Choice::accept)),
                    with_commas(count(review::Choice::reject))),
        {{'y', "do it; the rest stays staged, and `escrow undo` takes it back"},
         {'n', "leave, with nothing changed"},
         {'k', "go back", !history_.empty()}});
    if (key == 'k') go_back();
    if (key == 'n' || key == 'q') throw Cancelled();
    return key == 'y';
  }

  review::ReviewStatus finish() {
    if (count(review::Choice::accept) + count(review::Choice::reject) == 0) {
      if (!items_.empty()) out_.line("Nothing was changed.");
      return review::ReviewStatus::done;
    }
    out_.flush();
    const review::AnswersResult result =
        review::apply_answers(session_, {review().version(), answers_}, terminal::observer());
    show(out_, report(result));
    if (result.status != review::ReviewStatus::done) return result.status;
    for (const auto& [id, answer] : answers_) {
      if (!answer.edited || answer.choices.front() != review::Choice::accept) continue;
      const AbsolutePath draft = session_.directory() / draft_name(*review().find(id));
      remove_tree(draft);
      drafts_.erase(draft);
    }
    return review::ReviewStatus::done;
  }

  const session::Session& session_;
  const ReviewOptions& options_;
  terminal::Output out_;
  Keyboard keyboard_;
  std::unique_ptr<review::ReadOnlyReview> current_;
  std::vector<const review::Item*> items_;
  review::Answers answers_;
  Position position_;
  std::vector<Position> history_;
  std::optional<size_t> compared_;  // the step that `comparison_` is of
  review::Comparison comparison_;
  std::set<AbsolutePath> drafts_;
};

}  // namespace

review::ReviewStatus review_interactively(const session::Session& session, const ReviewOptions& options) {
  try {
    return InteractiveReview(session, options).run();
  } catch (const Cancelled&) {
    terminal::say("nothing was changed");
    return review::ReviewStatus::stopped;
  }
}

}  // namespace escrow::views
