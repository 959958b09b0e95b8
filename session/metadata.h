#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/path.h"
#include "rules/file_rules.h"
#include "rules/settings.h"
#include "secrets/mask_version.h"

namespace escrow::session {

// What session.json holds. It holds no credential.
struct Metadata {
  AbsolutePath workspace;
  AbsolutePath home;                     // the real path of the scratch home
  std::vector<std::string> command;      // of the latest run
  std::vector<rules::Setting> settings;  // the flags of every run so far
  rules::FileRules files;                // the view of the latest run, which the verbs that review need
  secrets::MaskVersion mask_version = secrets::MaskVersion::by_syntax;

  std::string to_json() const;

  // Throws, naming `file`, for damage or a newer format.
  static Metadata from_json(std::string_view text, const AbsolutePath& file);
};

}  // namespace escrow::session
