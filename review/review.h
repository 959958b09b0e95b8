#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fs/changes/inspection.h"
#include "review/risks.h"
#include "session/open_session.h"

// The one model behind the summary, the terminal's review and the page: what there is to decide, in which
// order.
namespace escrow::review {

// In the order of a review.
enum class Section { risky, conflict, deleted, source, ignored, git, request };

// "Risky", "Conflicts", and so on.
std::string_view title_of(Section section);

// What takes one answer. No text here is escaped.
struct Item {
  enum class Kind { file, tree, git, request };

  // Whether an answer for everything must leave it out.
  bool needs_own_answer() const { return section <= Section::conflict || kind == Kind::request; }

  Kind kind = Kind::file;
  Section section = Section::source;
  std::string id;    // the same as long as both sides of each of its changes are
  char mark = 'M';   // git's letter; 'I' for an ignored tree, 'G' for a git directory, 'H' if held
  size_t group = 0;  // shared by neighbours that one answer can cover: same section, same risks
  std::string name;
  std::string details;  // "+4 -1"
  std::string conflict;
  std::vector<std::string> risks;
  std::vector<const fs::Change*> changes;  // one, for a file
  std::vector<std::string> branches;       // of a git directory: what happens to each
  std::vector<std::string> commits;        // and the short name and the subject of each new commit
  std::string request;                     // the id in the outbox of one that is held, and has no changes
};

// A session's changes at one moment.
class Review {
 public:
  // `staged` must outlive it. Shows progress on a terminal.
  explicit Review(session::OpenSession& staged);
  Review(const Review&) = delete;
  Review& operator=(const Review&) = delete;

  session::OpenSession& staged() const { return staged_; }
  const fs::Inspection& inspection() const { return *inspection_; }
  fs::Inspection& inspection() { return *inspection_; }
  const fs::ChangeSet& set() const { return inspection_->set(); }
  const std::vector<Item>& items() const { return items_; }
  const Item* find(std::string_view id) const;
  const std::vector<std::string>& risks_of(const fs::Change& change) const;

  // Differs whenever an item does.
  const std::string& version() const { return version_; }

 private:
  session::OpenSession& staged_;
  std::optional<fs::Inspection> inspection_;
  Assessment assessment_;
  std::vector<Item> items_;
  std::vector<const Item*> by_id_;  // sorted
  std::string version_;
};

// Changes that git ignores and that lie together.
struct Fold {
  AbsolutePath top;
  std::vector<const fs::Change*> changes;

  std::string name(const AbsolutePath& workspace) const {
    return session::name_in(workspace, top) + (changes.size() > 1 ? "/" : "");
  }
};

// One for each outermost directory in which only ignored files changed, largest first.
std::vector<Fold> fold_ignored(const AbsolutePath& workspace, std::span<const fs::Change> changes);

// What becomes of a work tree that no commit applies. Empty for one that is staged.
std::string fate_of(const session::OpenSession& staged, const fs::NewWorkTree& tree);

// Whether a change is for a person to read, unlike ignored files, a work tree's checkout and git's data.
bool is_listed(const fs::Change& change);

}  // namespace escrow::review
