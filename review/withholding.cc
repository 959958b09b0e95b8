#include "review/withholding.h"

#include <string_view>
#include <utility>

#include "base/text.h"
#include "fs/mount/snapshot_file.h"
#include "review/content_search.h"
#include "review/risks.h"

namespace escrow::review {

Withholding::Withholding(const session::Session& session, session::Observer& observer, bool for_writing)
    : opened_(session, fs::Overlay::Access::read_only, observer,
              for_writing ? session::OpenSession::Placeholders::listed
                          : session::OpenSession::Placeholders::unlisted),
      for_writing_(for_writing) {}

std::unique_ptr<const fs::FilteredView> Withholding::view_of(Fd file) {
  snapshot_ = std::move(file);
  return view();
}

std::unique_ptr<const fs::FilteredView> Withholding::view() {
  constexpr size_t kMostNamed = 20;
  const fs::Progress unseen = [](std::string_view, uint64_t, uint64_t) {};
  auto inspection = std::make_unique<const fs::Inspection>(
      fs::read_snapshot(snapshot_.get(), opened_.overlay()), unseen, opened_.session().name());
  const Risks risks = assess(opened_, *inspection, unseen).risks;
  std::set<AbsolutePath> risky;
  size_t fresh = 0;
  for (const fs::Change& change : inspection->set().changes) {
    const std::vector<std::string>& reasons = risks_of(risks, change);
    if (reasons.empty()) continue;
    // An editor must find its temporary copy of a masked file again, and a placeholder runs nothing.
    if (for_writing_ && !change.in_git && reasons.size() == 1 &&
        reasons.front().ends_with(kPlaceholderFinding))
      continue;
    risky.insert(change.path);
    if (withheld_.contains(change.path) || ++fresh > kMostNamed) continue;
    opened_.observer().notice(fmt::format("withheld: {} {}; the mount shows your version{}",
                                          session::name_in(workspace(), change.path), reasons.front(),
                                          change.git_data        ? " of that repository"
                                          : change.old_mode == 0 ? ", which is no file"
                                                                 : ""));
  }
  if (fresh > kMostNamed) {
    opened_.observer().notice(fmt::format("withheld: {}; `escrow status` lists them",
                                          counted(fresh - kMostNamed, "more risky change")));
  }
  withheld_ = std::move(risky);
  return std::make_unique<const fs::FilteredView>(std::move(inspection), workspace(), withheld_,
                                                  for_writing_);
}

}  // namespace escrow::review
