#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "fs/changes/inspection.h"
#include "session/open_session.h"

namespace escrow::review {

struct Assessment {
  // Why a change would run code or widen access on the host, by its path. Each reason reads on from the name.
  std::map<AbsolutePath, std::vector<std::string>> risks;

  // What the branches gain, by git directory. Read along the way, since they are searched too.
  std::map<AbsolutePath, std::vector<fs::GitCommit>> commits;
  std::map<std::string, std::set<std::string>> written;  // the paths, by commit
};

// Applies rules/risks.toml.
Assessment assess(const session::OpenSession& staged, const fs::Inspection& inspection,
                  const fs::Progress& progress);

}  // namespace escrow::review
