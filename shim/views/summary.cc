#include "shim/views/summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "review/visible.h"
#include "session/view/tools.h"
#include "shim/views/commits.h"
#include "shim/views/log_summary.h"
#include "shim/views/pending.h"

namespace escrow::views {
namespace {

using fs::Change;
using fs::ChangeKind;
using terminal::Style;

constexpr size_t kMostFoldsInHeadline = 2;
constexpr size_t kMostStrayFiles = 5;
constexpr size_t kMostWithOneReason = 5;

Style style_of(char mark) {
  return mark == 'A'   ? Style::green
         : mark == 'M' ? Style::yellow
         : mark == 'D' ? Style::red
         : mark == 'R' ? Style::cyan
                       : Style::plain;
}

std::vector<std::string> stray_names(const session::Metadata& metadata, const fs::ChangeSet& changes) {
  std::vector<std::string> names;
  for (const AbsolutePath& path : stray_files(metadata, changes)) {
    const std::optional<std::string_view> in_home = path.relative_to(metadata.home);
    names.push_back(in_home ? "~/" + std::string(*in_home) : path.str());
  }
  if (names.size() > kMostStrayFiles) {
    const size_t more = names.size() - kMostStrayFiles;
    names.resize(kMostStrayFiles);
    names.push_back(with_commas(more) + " more");
  }
  return names;
}

// With nothing staged, the session follows the host's HEAD, so there is no move to report.
std::span<const fs::HostMove> host_moves(const review::Review& review) {
  return review.set().changes.empty() ? std::span<const fs::HostMove>() : review.set().moves;
}

std::string describe(const AbsolutePath& workspace, const fs::HostMove& move) {
  const auto place = [](const fs::GitHead& head) {
    return head.branch.empty() ? "a detached HEAD" : head.branch;
  };
  const std::string where =
      move.work_tree == workspace ? "" : " in " + session::name_in(workspace, move.work_tree);
  if (move.pinned.branch != move.host.branch) {
    return fmt::format("your HEAD{} has moved under the session, from {} to {}", where, place(move.pinned),
                       place(move.host));
  }
  return fmt::format("your {}{} has moved under the session",
                     move.host.branch.empty() ? "HEAD" : "branch " + move.host.branch, where);
}

JsonObject change_json(const Change& change, const AbsolutePath& workspace, const review::Risks& risks,
                       const review::Authors* authors) {
  JsonObject object;
  object.text("path", session::name_in(workspace, change.path)).text("kind", fs::name_of(change.kind));
  if (change.from) object.text("from", session::name_in(workspace, *change.from));
  object.flag("conflict", !change.conflict.empty());
  if (!change.conflict.empty()) object.text("conflict_reason", change.conflict);
  object.texts("risks", review::risks_of(risks, change)).flag("ignored", change.ignored && !change.cache);
  if (change.cache) object.flag("cache", true);
  if (change.merges) object.flag("merges", true);
  if (change.binary) object.flag("binary", true);
  if (change.xattrs) object.texts("xattrs", *change.xattrs);
  if (!authors) return object;
  object.number("added", change.lines_added).number("removed", change.lines_removed);
  const review::Authorship made = authors->of(change);
  std::vector<std::string> by;
  if (made.by_agent) by.emplace_back("agent");
  if (made.by_person) by.emplace_back("person");
  object.numbers("turns", std::vector<uint64_t>(made.turns.begin(), made.turns.end()));
  object.texts("programs", std::vector(made.programs.begin(), made.programs.end())).texts("by", by);
  return object;
}

}  // namespace

std::vector<AbsolutePath> stray_files(const session::Metadata& metadata, const fs::ChangeSet& changes) {
  std::vector<AbsolutePath> paths;
  for (const AbsolutePath& path : changes.scratch) {
    const std::optional<std::string_view> in_home = path.relative_to(metadata.home);
    if (in_home && (in_home->starts_with('.') || in_home->starts_with("go/pkg/"))) continue;
    if (session::is_tool_file(metadata, path)) continue;
    if (std::ranges::any_of(changes.work_trees, [&](const auto& tree) { return tree.folder.contains(path); }))
      continue;
    paths.push_back(path);
  }
  return paths;
}

std::string headline(const AbsolutePath& workspace, std::span<const Change> changes,
                     std::span<const fs::BranchChange> branches) {
  uint64_t changed = 0;
  uint64_t deleted = 0;
  uint64_t added_lines = 0;
  uint64_t removed_lines = 0;
  std::set<AbsolutePath> work_trees;
  for (const Change& change : changes) {
    if (change.is_checked_out()) work_trees.insert(change.checkout->folder);
    if (!review::is_listed(change)) continue;
    ++(change.kind == ChangeKind::deleted ? deleted : changed);
    if (change.kind == ChangeKind::deleted) continue;
    added_lines += change.lines_added;
    removed_lines += change.lines_removed;
  }
  uint64_t commits = 0;
  for (const fs::BranchChange& branch : branches) commits += branch.distinct;

  std::vector<std::string> parts;
  if (changed > 0) {
    parts.push_back(fmt::format("{} changed (+{} -{})", counted(changed, "file"), with_commas(added_lines),
                                with_commas(removed_lines)));
  }
  if (deleted > 0)
    parts.push_back((changed > 0 ? with_commas(deleted) : counted(deleted, "file")) + " deleted");
  if (commits > 0) parts.push_back(counted(commits, "git commit"));
  if (!work_trees.empty()) parts.push_back(counted(work_trees.size(), "git work tree"));
  const std::vector<review::Fold> folds = review::fold_ignored(workspace, changes);
  uint64_t other_ignored = 0;
  for (size_t i = 0; i < folds.size(); ++i) {
    if (i < kMostFoldsInHeadline && folds[i].changes.size() > 1) {
      parts.push_back(
          fmt::format("{} ({})", folds[i].name(workspace), counted(folds[i].changes.size(), "file")));
    } else {
      other_ignored += folds[i].changes.size();
    }
  }
  if (other_ignored > 0) parts.push_back(counted(other_ignored, "ignored file"));
  if (parts.empty()) return changes.empty() ? "no changes" : "changes in git's own files only";
  return join(parts, ", ");
}

StyledText line_for(const review::Item& item) {
  StyledText line;
  if (!item.risks.empty() || !item.conflict.empty()) {
    line.add(item.risks.empty() ? "C" : "!", Style::red);
  } else {
    line.add({&item.mark, 1}, style_of(item.mark));
  }
  line.add(" ").add(review::visible(item.name));
  if (!item.risks.empty()) line.add("  ").add(review::visible(join(item.risks, "; ")), Style::red);
  if (!item.conflict.empty()) line.add("  ").add("conflict: " + item.conflict, Style::red);
  const bool says_enough = item.kind == review::Item::Kind::file && item.section <= review::Section::conflict;
  if (!says_enough && !item.details.empty()) line.add("  ").add(item.details, Style::dim);
  return line;
}

void list_items(std::span<const review::Item> items, size_t most_files,
                const std::function<void(const StyledText&)>& emit) {
  std::map<std::vector<std::string>, size_t> by_reason;
  size_t shown = 0;
  size_t left_out = 0;
  for (const review::Item& item : items) {
    if (item.section == review::Section::git || item.section == review::Section::request) continue;
    // Every conflict is listed. Risky items are left out only after several with the same reasons.
    if (item.section == review::Section::risky && most_files != SIZE_MAX && item.conflict.empty()) {
      if (++by_reason[item.risks] > kMostWithOneReason) continue;
    } else if (item.section > review::Section::conflict && shown++ >= most_files) {
      left_out += item.changes.size();
      continue;
    }
    emit(StyledText().add("  ").line(line_for(item)));
  }
  for (const auto& [reasons, count] : by_reason) {
    if (count <= kMostWithOneReason) continue;
    const std::string more =
        fmt::format(" {} more, each of which {}", with_commas(count - kMostWithOneReason),
                    review::visible(join(reasons, "; ")));
    emit(StyledText().add("  ").add("!", Style::red).line(more));
  }
  if (left_out > 0)
    emit(StyledText().line(
        fmt::format("  ... and {} more; `escrow status` lists them", with_commas(left_out))));
}

void show_summary(terminal::Output& out, const review::Review& review, size_t most_files) {
  const session::Session& session = review.open_session().session();
  const session::Metadata& metadata = review.open_session().metadata();
  const fs::ChangeSet& changes = review.set();
  const review::LogSummary log = review::summarize_log(session, metadata);
  out.line(fmt::format(
      "session {}{}: {}", out.styled(Style::bold, session.name()), session.running() ? " (running)" : "",
      printable(headline(metadata.workspace, changes.changes, changes.branches) + forwarded_note(log))));
  list_items(review.items(), most_files, [&](const StyledText& line) { show(out, line); });
  show(out, list_commits(metadata.workspace, review.inspection().commits(), most_files == SIZE_MAX));
  for (const std::string& note : review::work_tree_notes(review)) out.line("  git:     " + printable(note));
  for (const fs::HostMove& move : host_moves(review))
    out.line("  git:     " + out.styled(Style::yellow, describe(metadata.workspace, move)));
  if (const std::vector<std::string> stray = stray_names(metadata, changes); !stray.empty()) {
    out.line(fmt::format("  outside: {}   {}", printable(join(stray, ", ")),
                         out.painted(Style::dim, "never committed; fetch with `escrow cat`")));
  }
  if (const auto covered = fs::find_covered_files(review.inspection().snapshot()); !covered.empty()) {
    out.line(
        fmt::format("  covered: {}{}   {}", printable(session::name_in(metadata.workspace, covered.front())),
                    covered.size() > 1 ? fmt::format(" and {} more", with_commas(covered.size() - 1)) : "",
                    out.painted(Style::dim, "staged, but not committed while --read or --hide covers it")));
  }
  if (!changes.changes.empty()) {
    for (const std::string& command : session::refill_commands(metadata, changes.scratch)) {
      out.line(
          fmt::format("  tools:   what was installed in your home stays with the session; "
                      "after a commit, run `{}`",
                      printable(command)));
    }
  }
  show_pending(out, session);
  show_log_summary(out, log);
}

std::vector<JsonObject> host_moves_as_json(const review::Review& review) {
  std::vector<JsonObject> objects;
  for (const auto& [work_tree, pinned, host] : host_moves(review)) {
    objects.emplace_back()
        .text("work_tree", session::name_in(review.open_session().workspace(), work_tree))
        .text("from_branch", pinned.branch)
        .text("from_commit", pinned.commit)
        .text("branch", host.branch)
        .text("commit", host.commit);
  }
  return objects;
}

std::vector<JsonObject> changes_as_json(std::span<const Change> changes, const AbsolutePath& workspace,
                                        const review::Risks& risks, const review::Authors* authors) {
  std::vector<JsonObject> objects;
  objects.reserve(changes.size());
  for (const Change& change : changes) objects.push_back(change_json(change, workspace, risks, authors));
  return objects;
}

void print_with_changes(terminal::Output& out, const JsonObject& rest, ChangeLists lists,
                        const AbsolutePath& workspace, const review::Risks& risks,
                        const review::Authors* authors) {
  out.write('{' + rest.members());
  for (const auto& [key, changes] : lists) {
    out.write(fmt::format(",\"{}\":[", key));
    for (const Change& change : changes) {
      if (&change != changes.data()) out.write(",");
      out.write(change_json(change, workspace, risks, authors).str());
    }
    out.write("]");
  }
  out.line("}");
}

}  // namespace escrow::views
