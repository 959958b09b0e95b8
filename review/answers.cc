#include "review/answers.h"

#include <algorithm>

#include "base/text.h"
#include "review/requests.h"
#include "shim/terminal/observer.h"

namespace escrow::review {
namespace {

bool has(const Answer& answer, Choice choice) {
  return std::ranges::count(answer.choices, choice) > 0;
}

// The text with the hunks that are accepted, and perhaps with those that are skipped.
std::string text_with(const Comparison& comparison, const Answer& answer, bool skipped_too) {
  std::vector<bool> wanted(comparison.hunks.size(), true);
  for (size_t i = 0; answer.choices.size() == wanted.size() && i < wanted.size(); ++i)
    wanted[i] = answer.choices[i] == Choice::accept || (skipped_too && answer.choices[i] == Choice::skip);
  return fs::apply_hunks(comparison.before, comparison.hunks, wanted);
}

void add_picks(const Review& review, const Item& item, const Answer& answer, fs::Picks& picks) {
  const Choice first = answer.choices.at(0);
  const AbsolutePath& path = item.changes.front()->path;
  if (std::ranges::any_of(answer.choices, [&](Choice each) { return each != first; })) {
    const Comparison comparison = compare(review, item);
    if (!comparison.divisible || comparison.hunks.size() != answer.choices.size())
      fail_usage("{} does not have {} hunks to choose from", item.name, answer.choices.size());
    fs::Picks::Revision& revision = picks.revised[path];
    if (has(answer, Choice::accept)) revision.taken = text_with(comparison, answer, false);
    if (has(answer, Choice::skip)) revision.left = text_with(comparison, answer, true);
  } else if (first == Choice::accept && answer.edited) {
    picks.revised[path].taken = answer.edited;
  } else if (first != Choice::skip) {
    for (const fs::Change* change : item.changes)
      (first == Choice::accept ? picks.take : picks.drop).push_back(change->path);
  }
}

// Returns false if a conflict stopped it.
bool settle_files(Review& review, const Answers& answers, terminal::Output& out) {
  fs::Picks picks;
  size_t rejected = 0;
  for (const auto& [id, answer] : answers) {
    const Item* const item = review.find(id);
    if (item == nullptr) throw Stale();
    if (item->kind == Item::Kind::request && answer.choices.size() != 1)
      fail_usage("{} takes one answer", item->name);
    if (item->kind == Item::Kind::request) continue;
    add_picks(review, *item, answer, picks);
    if (has(answer, Choice::reject)) rejected += item->changes.size();
  }
  if (picks.take.empty() && picks.drop.empty() && picks.revised.empty()) return true;
  const Outcome result = commit(review, {.on_conflict = fs::OnConflict::agent, .picks = std::move(picks)});
  report_commit(out, review, result);
  if (result.stopped() || rejected == 0) return !result.stopped();
  review.staged().record(audit::Discard{.changes = rejected, .remaining = result.remaining});
  out.line(fmt::format("  rejected: {}, wholly or in part; `escrow undo` stages all again",
                       counted(rejected, "change")));
  return true;
}

}  // namespace

std::string draft_of(const Review& review, const Item& item, const Comparison& comparison,
                     const Answer& answer) {
  if (answer.edited) return *answer.edited;
  if (!item.conflict.empty()) {
    if (std::optional<std::string> marked = review.inspection().with_markers(*item.changes.front()))
      return *marked;
  }
  return text_with(comparison, comparison.divisible ? answer : Answer(), true);
}

Ending carry_out(const session::Session& session, std::string_view version, const Answers& answers,
                 terminal::Output& out) {
  std::vector<Item> requests;
  {
    session::OpenSession staged(session, fs::Overlay::Access::read_write, terminal::observer());
    Review review(staged);
    if (review.version() != version) throw Stale();
    if (!settle_files(review, answers, out)) return Ending::stopped;
    std::ranges::copy_if(review.items(), std::back_inserter(requests), [&](const Item& item) {
      return item.kind == Item::Kind::request && answers.contains(item.id) &&
             !has(answers.at(item.id), Choice::skip);
    });
  }
  for (const Item& item : requests) {
    const Answer& answer = answers.at(item.id);
    try {
      const Reply how = has(answer, Choice::accept) ? Reply::approve : Reply::deny;
      out.line(printable(reply(session, item.request, item.id, how, answer.edited)));
    } catch (const Error& error) {
      out.line(out.styled(terminal::Style::red, error.what()));
      if (&item != &requests.back()) out.line("The requests after it stay held.");
      return Ending::unsent;
    }
  }
  return Ending::done;
}

void discard_shown(const session::Session& session, std::string_view version, terminal::Output& out) {
  session::OpenSession staged(session, fs::Overlay::Access::read_write, terminal::observer());
  if (Review(staged).version() != version) throw Stale();
  report_discard(out, staged, discard(staged));
}

}  // namespace escrow::review
