#include "session/view/read_only.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "fs/changes/change_set.h"
#include "session/open_session.h"
#include "session/workspace.h"

namespace escrow::session {

void require_no_changes_in_reads(const Session& session, std::span<const rules::Setting> settings,
                                 Observer& observer) {
  const Metadata metadata = session.metadata();
  std::vector<AbsolutePath> reads;
  for (const rules::Setting& setting : settings) {
    if (setting.key != "files.read" || !setting.value.starts_with('/')) continue;
    const AbsolutePath path = nearly_real(AbsolutePath(setting.value));
    if (metadata.files.classify(path, true).kind == rules::FileClass::stage) reads.push_back(path);
  }
  if (reads.empty()) return;
  OpenSession opened(session, fs::Overlay::Access::read_only, observer);
  for (const fs::Change& change : fs::find_changes(opened.overlay())) {
    const auto holds_it = [&](const AbsolutePath& path) {
      return path.contains(change.path) || (change.from && path.contains(*change.from));
    };
    if (const auto read = std::ranges::find_if(reads, holds_it); read != reads.end()) {
      fail_usage("{} cannot become read-only while the session has changed {}: commit or discard that first",
                 name_in(metadata.workspace, *read), name_in(metadata.workspace, change.path));
    }
  }
}

}  // namespace escrow::session
