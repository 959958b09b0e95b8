#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "fs/changes/inspection.h"
#include "session/open_session.h"

namespace escrow::review {

// Why a change would run code or widen access on the host, by its path. Each reason is a predicate that
// follows the file's name: "is setuid or setgid".
using Risks = std::map<AbsolutePath, std::vector<std::string>>;

// Empty for a change that is not risky.
const std::vector<std::string>& risks_of(const Risks& risks, const fs::Change& change);

struct Assessment {
  Risks risks;

  // The new commits, by git directory. Kept here because the search for risks reads them anyway.
  std::map<AbsolutePath, std::vector<fs::GitCommit>> commits;
  std::map<std::string, std::set<std::string>> written;  // the paths, by commit
};

// Applies rules/risks.toml.
Assessment assess(const session::OpenSession& opened, const fs::Inspection& inspection,
                  const fs::Progress& progress);

}  // namespace escrow::review
