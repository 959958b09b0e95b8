#pragma once

#include <memory>
#include <set>

#include "fs/mount/filtered_view.h"
#include "session/open_session.h"

namespace escrow::review {

// Makes the views of `escrow mount`, in which every risky change is withheld.
class Withholding {
 public:
  // `observer` gets a notice when a change is first withheld, and must outlive it.
  Withholding(const session::Session& session, session::Observer& observer, bool for_writing);

  // Assesses the snapshot in `file`, which is from `fs::write_snapshot`. The view must not outlive this.
  std::unique_ptr<const fs::FilteredView> view_of(Fd file);

  // The same for the last snapshot, beside the host's files as they are now.
  std::unique_ptr<const fs::FilteredView> view();

  const AbsolutePath& workspace() const { return opened_.workspace(); }

 private:
  session::OpenSession opened_;
  const bool for_writing_;
  Fd snapshot_;
  std::set<AbsolutePath> withheld_;
};

}  // namespace escrow::review
