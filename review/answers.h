#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "review/comparison.h"
#include "review/commit.h"
#include "shim/terminal/observer.h"
#include "shim/terminal/output.h"

// What a person's answers mean, whichever view took them.
namespace escrow::review {

enum class Choice : char {
  skip = 's',    // stays staged, or held
  accept = 'y',  // is committed, or sent. Over a conflict, the staged version wins
  reject = 'n',  // is dropped
};

struct Answer {
  std::vector<Choice> choices;        // one for the whole, or one for each hunk
  std::optional<std::string> edited;  // to commit in place of the staged text, if the whole is accepted
};

// By the id of what was shown. What has no answer is skipped.
using Answers = std::map<std::string, Answer, std::less<>>;

// A session as it is now, without its lock.
struct Snapshot {
  explicit Snapshot(const session::Session& session)
      : staged(session, fs::Overlay::Access::read_only, terminal::observer()), review(staged) {}

  session::OpenSession staged;
  Review review;
};

// The session or the workspace is no longer what was shown. Nothing was changed.
class Stale : public Error {
 public:
  Stale() : Error("the session or your files have changed since this was shown, so nothing was done") {}
};

// The text for a person to edit: without the hunks that they rejected, or with a conflict's two sides.
std::string draft_of(const Review& review, const Item& item, const Comparison& comparison,
                     const Answer& answer);

enum class Ending {
  done,
  stopped,  // with nothing changed
  unsent,   // the files are done, but a request failed, and those after it were not tried
};

// Carries the answers out, files first, and says on `out` what came of them. `version` is that of the review
// that was shown: throws `Stale` unless it still is.
Ending carry_out(const session::Session& session, std::string_view version, const Answers& answers,
                 terminal::Output& out);

// Drops all that is staged, on the same condition.
void discard_shown(const session::Session& session, std::string_view version, terminal::Output& out);

}  // namespace escrow::review
